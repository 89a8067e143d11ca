"""The latest jobs of each source."""

from collections import defaultdict
from itertools import batched
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, select

from tidings.model import Counts, Job, Journal
from tidings.store.database import IN_CLAUSE_SIZE, Store
from tidings.store.dialects import now
from tidings.store.encoding import indexable
from tidings.store.leases import LAPSED
from tidings.store.tables import jobs, sources

_JOINED = jobs.join(sources, sources.c.id == jobs.c.source_id)


def of_source(db: Connection, name: str) -> list[Job]:
    """Oldest first."""
    return _jobs(db, sources.c.name == indexable(name))


def by_id(db: Connection, job_id: str) -> Job | None:
    return next(iter(_jobs(db, jobs.c.id == indexable(job_id))), None)


def ids(db: Connection) -> dict[str, list[tuple[str, int]]]:
    """The id and number of each job, by its source's name."""
    by_source = defaultdict(list)
    query = select(jobs.c.source_id, jobs.c.id, jobs.c.number).order_by(jobs.c.source_id, jobs.c.number)
    for source_id, job_id, number in db.execute(query).all():
        by_source[source_id].append((job_id, number))
    return {name: by_source[source_id] for source_id, name in db.execute(select(sources.c.id, sources.c.name))}


def prune(store: Store, seconds: float) -> None:
    """Drop the jobs of sources that were removed this long ago. Any other source's make way for its new ones."""
    query = select(jobs.c.id).where(
        jobs.c.source_id.in_(select(sources.c.id).where(sources.c.removed, sources.c.due_at < now() - seconds))
    )
    with store.reading() as db:
        job_ids = db.scalars(query).all()
    for some in batched(job_ids, IN_CLAUSE_SIZE):
        with store.writing() as db:
            db.execute(delete(jobs).where(jobs.c.id.in_(some)))


def _jobs(db: Connection, which: ColumnElement[bool]) -> list[Job]:
    query = select(jobs, sources.c.name, LAPSED.label("lapsed")).select_from(_JOINED).where(which)
    return [_job(row) for row in db.execute(query.order_by(jobs.c.number))]


def _job(row: Any) -> Job:
    abandoned = row.status == "started" and row.lapsed  # and nobody has come by to write that down
    return Job(
        id=row.id,
        source=row.name,
        number=row.number,
        queue=row.queue,
        status="stopped" if abandoned else row.status,
        message="its lease ran out" if abandoned else row.message,
        counts=msgspec.convert(row.counts, Counts),
        journal=msgspec.convert(row.journal or {}, Journal),
        due_at=row.due_at,
        started_at=row.started_at,
        ended_at=row.ended_at,
    )
