"""The raw cache of jobs. Replies commit with the batch that was made from them."""

from collections.abc import Iterator, Sequence
from itertools import batched

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, func, or_, select, tuple_

from tidings.model import RAW_CACHE_BYTES, RAW_CACHE_SECONDS, Exchange, Recording
from tidings.store import bulk, dialects
from tidings.store.database import Store
from tidings.store.encoding import indexable, unpack
from tidings.store.tables import recordings, replies
from tidings.text import to_json

_DROPPED_AT_ONCE = 100


def extend(db: Connection, source_id: int, job_id: str, recording: Recording, bodies: Sequence[bytes]) -> None:
    """Add packed exchanges to a job's recording."""
    size = db.scalar(select(recordings.c.size).where(recordings.c.job_id == job_id)) or 0
    last = db.scalar(select(func.max(replies.c.number)).where(replies.c.job_id == job_id)) or 0
    facts = indexable(recording.origin), recording.started, size + sum(map(len, bodies)), to_json(recording).decode()
    bulk.overwrite(db, recordings, [(job_id, source_id, *facts)])
    bulk.insert(db, replies, [(job_id, number, body) for number, body in enumerate(bodies, last + 1)])


def prune(store: Store, *, seconds: float = RAW_CACHE_SECONDS, size: int = RAW_CACHE_BYTES) -> None:
    """Drop the oldest recordings until the rest are within an age and a size."""
    with_newer = func.sum(recordings.c.size).over(order_by=recordings.c.started.desc())
    ranked = select(recordings.c.job_id, recordings.c.started, with_newer.label("size")).subquery()
    surplus = select(ranked.c.job_id).where(or_(ranked.c.size > size, ranked.c.started < dialects.now() - seconds))
    drop(store, recordings.c.job_id.in_(surplus))


def drop(store: Store, which: ColumnElement[bool]) -> None:
    """In short transactions, whether the recordings are many or large."""
    with store.reading() as db:
        job_ids = db.scalars(select(recordings.c.job_id).where(which)).all()
    for some in batched(job_ids, _DROPPED_AT_ONCE):
        theirs = select(replies.c.job_id, replies.c.number).where(replies.c.job_id.in_(some)).limit(_DROPPED_AT_ONCE)
        drop_replies = delete(replies).where(tuple_(replies.c.job_id, replies.c.number).in_(theirs))
        while True:
            with store.writing() as db:
                if not db.execute(drop_replies).rowcount:
                    db.execute(delete(recordings).where(recordings.c.job_id.in_(some)))
                    break


class StoreArchive:
    """Lets `fetch_from_cache` replay the polls of jobs."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def recordings(self, backend: str, origin: str, since: float) -> Iterator[tuple[Recording, Iterator[Exchange]]]:
        query = select(recordings.c.job_id, recordings.c.beginning).order_by(recordings.c.started)
        with self._store.reading() as db:
            found = db.execute(
                query.where(recordings.c.origin == indexable(origin), recordings.c.started >= since)
            ).all()
        for job_id, beginning in found:
            recording = msgspec.convert(beginning, Recording)
            if recording.backend == backend:
                yield recording, self._exchanges(job_id)

    def _exchanges(self, job_id: str) -> Iterator[Exchange]:
        query = select(replies.c.body).where(replies.c.job_id == job_id).order_by(replies.c.number)
        with self._store.reading() as db:
            for body in db.scalars(query.execution_options(yield_per=10)):
                yield unpack(body, Exchange)
