"""Stored documents: finding one, and reading its versions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, func, select

from tidings.model import Filter, Item
from tidings.store import bodies, items, tables
from tidings.store.encoding import indexable
from tidings.store.selection import Selection
from tidings.store.tables import events, item_versions, sources

EVENT_TYPES = ("DOCUMENT_PUBLISHED", "DOCUMENT_REVISED")

_rows = tables.items
_VERSIONS = select(func.count()).where(item_versions.c.item_id == _rows.c.id).scalar_subquery()
_DOCUMENTS = (
    select(_rows.c.id, _rows.c.source_id, sources.c.name, _rows.c.key, _VERSIONS)
    .join(sources, sources.c.id == _rows.c.source_id)
    .where(_rows.c.category == "document")
)
_BY_IDS = _DOCUMENTS.where(_rows.c.id.in_(bindparam("ids", expanding=True)))
_BODY_IDS = (
    select(item_versions.c.body_id).where(item_versions.c.item_id == bindparam("id")).order_by(item_versions.c.position)
)


class Document(NamedTuple):
    """`id` is its item's, and `versions` how many it has."""

    id: int
    source_id: int
    source: str
    key: str
    versions: int


def matching(db: Connection, wanted: Filter) -> Iterator[Document]:
    """The documents whose publication or any revision matches, oldest first."""
    selection = Selection.of(db, msgspec.structs.replace(wanted, type=EVENT_TYPES))
    ids = dict.fromkeys(db.scalars(selection.in_order(select(events.c.item_id))))
    return (document for each in ids for document in by_ids(db, [each]).values())


def by_ids(db: Connection, ids: Iterable[int]) -> dict[int, Document]:
    return {row.id: Document(*row) for row in db.execute(_BY_IDS, {"ids": list(ids)})}


def with_words(db: Connection, words: Sequence[str], limit: int) -> list[Document]:
    """The documents whose rule and address hold all these pieces of text."""
    tests = (_rows.c.key.icontains(indexable(word), autoescape=True) for word in words)
    return [
        Document(*row) for row in db.execute(_DOCUMENTS.where(*tests).order_by(func.length(_rows.c.key)).limit(limit))
    ]


def source_names(db: Connection) -> Sequence[str]:
    return db.scalars(select(sources.c.name).where(sources.c.type == "documents")).all()


def version(db: Connection, document: Document, number: int) -> Item:
    """The first version is number 1."""
    body_id = db.scalars(_BODY_IDS, {"id": document.id}).all()[number - 1]
    return items.decode(bodies.one(db, body_id), document.key)


def latest(db: Connection, document: Document) -> Item:
    return version(db, document, document.versions)


def versions(db: Connection, document: Document) -> Iterator[Item]:
    return (version(db, document, number + 1) for number in range(document.versions))
