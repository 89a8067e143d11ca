"""The stored documents as the commands name, list and export them."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from tidings.errors import StoreError, UsageError
from tidings.model import Item, Json
from tidings.outputs.filters import parse_filter
from tidings.retrievers.documents import versions
from tidings.retrievers.documents.versions import record_of, text_of
from tidings.store import documents, memory
from tidings.store.documents import Document
from tidings.times import iso


def matching(db: Connection, filters: Json) -> Iterator[Document]:
    for document in documents.matching(db, parse_filter(filters)):
        rule = filters["rule"] and record_of(documents.latest(db, document)).download.rule.lower()
        if not rule or any(fnmatchcase(rule, pattern.lower()) for pattern in filters["rule"]):
            yield document


def named(db: Connection, name: str) -> Document:
    if name.isdecimal() and len(name) < 19 and (by_id := documents.by_ids(db, [int(name)])):
        return by_id[int(name)]
    found = documents.with_words(db, name.split(), limit=6)
    whole = [each for each in found if name in each.key.split(" ", 1)]
    if len(whole or found) == 1:
        return (whole or found)[0]
    if not found:
        raise UsageError(f"there is no document {name!r}; `tidings documents` lists them")
    choices = ", ".join(f"{each.id} ({each.key})" for each in found[:5]) + (" and more" if found[5:] else "")
    raise UsageError(f"several documents match {name!r}: {choices}")


def version(db: Connection, document: Document, number: int) -> Item:
    if not 1 <= number <= document.versions:
        raise UsageError(f"there is no version {number}; the latest is {document.versions}")
    return documents.version(db, document, number)


def original(db: Connection, document: Document, item: Item) -> bytes:
    return versions.original(record_of(item).download, partial(memory.get, db, document.source_id))


def summary(db: Connection, document: Document) -> Json:
    record = record_of(documents.latest(db, document))
    download = record.download
    return {
        "id": document.id,
        "source": document.source,
        "rule": download.rule,
        "date": download.date,
        "name": download.name,
        "url": download.requested_url,
        "title": record.title,
        "versions": document.versions,
        "downloaded_at": iso(download.time),
    }


def export(
    db: Connection, wanted: Iterable[Document], folder: Path, *, all_versions: bool, text: bool
) -> Iterator[str | None]:
    """Yields None for each original that is written, and the reason for each that is not."""
    taken: set[str] = set()
    for document in wanted:
        name = record_of(documents.version(db, document, 1)).download.path
        path = folder / name
        if name.lower() in taken:  # another source has the same rule
            path = path.with_stem(f"{path.stem}.{document.id}")
        taken.add(name.lower())
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in range(1 if all_versions else document.versions, document.versions + 1):
            item = documents.version(db, document, number)
            target = path if number == document.versions else path.with_stem(f"{path.stem}.v{number}")
            if text:
                target.with_name(f"{target.name}.txt").write_text(f"{text_of(item)}\n", "utf-8")
            try:
                target.write_bytes(original(db, document, item))
            except StoreError as error:
                yield str(error)
            else:
                yield None
