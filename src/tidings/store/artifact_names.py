"""The table that names artifacts. Everything else knows them by id."""

from collections.abc import Mapping
from itertools import batched

from sqlalchemy import Connection, delete, exists, select

from tidings.model import Artifact
from tidings.store import bulk, references
from tidings.store.database import IN_CLAUSE_SIZE, Store, last_position, take_positions
from tidings.store.encoding import indexable
from tidings.store.tables import artifacts, event_artifacts, sources
from tidings.store.tables.log import trackers

_AT_ONCE = 5000


def add(db: Connection, source_id: int, touched: Mapping[int, Artifact]) -> None:
    rows = [(key, indexable(each.scope), each.kind, indexable(each.name)) for key, each in touched.items()]
    bulk.insert_missing(db, artifacts, rows)
    tickets = {
        (source_id, scope, name[:1] if kind == "issue" else "!")
        for _, scope, kind, name in rows
        if kind in references.TICKETS
    }
    bulk.insert_missing(db, trackers, list(tickets))


def add_ahead(store: Store, source_id: int, job_id: str, touched: Mapping[int, Artifact]) -> int | None:
    """Add more than fit in a batch's short transaction. They stay for as long as `drops` gives what this does."""
    if len(touched) <= _AT_ONCE:
        return None
    with store.reading() as db:
        drops_before = drops(db)
    for some in batched(touched.items(), _AT_ONCE):
        with store.writing() as db:
            if db.scalar(select(sources.c.job_id).where(sources.c.id == source_id)) != job_id:
                return None
            add(db, source_id, dict(some))
    return drops_before


def drop_unused(store: Store) -> None:
    unused = ~exists().where(event_artifacts.c.artifact_id == artifacts.c.id)
    with store.reading() as db:
        found = db.scalars(select(artifacts.c.id).where(unused)).all()
    for ids in batched(found, IN_CLAUSE_SIZE):
        with store.writing() as db:
            take_positions(db, "dropping", 1)
            db.execute(delete(artifacts).where(artifacts.c.id.in_(ids), unused))


def drops(db: Connection) -> int:
    return last_position(db, "dropping")
