"""Who may poll which source. A job writes only while the source's row names it, which is the fence."""

import uuid
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, exists, func, insert, or_, select, update

from tidings.errors import LeaseLost, NoSuchSource
from tidings.folders import this_machine
from tidings.model import Counts, Halt, Journal, Json, Outcome, Schedule, Source
from tidings.store.dialects import is_shared, now
from tidings.store.encoding import indexable
from tidings.store.tables import jobs, set_aside, sources

LEASE_SECONDS = 20.0
JOBS_KEPT = 50
TOLERATED_LAPSES = 4

QUEUE = case(
    (sources.c.queue.is_not(None), sources.c.queue),
    (sources.c.failures > 0, "retry"),
    (sources.c.last_success.is_(None), "create"),
    else_="update",
)
DUE = sources.c.halt.is_(None) & (sources.c.due_at <= now())
LAPSED = sources.c.lease_until < now()
_FREE = ~sources.c.removed & or_(sources.c.job_id.is_(None), LAPSED)
_LEASE_END = now() + bindparam("lease_seconds", callable_=lambda: LEASE_SECONDS)
_NO_LEASE = {"job_id": None, "holder": None, "lease_until": None}

# Every poll runs these, and building a statement costs more than running it.
_CANDIDATES = (
    select(sources.c.name, sources.c.host, QUEUE, sources.c.id, sources.c.machine)
    .where(_FREE)
    .order_by(sources.c.due_at, sources.c.id)
)
HAS_SET_ASIDE = exists().where(set_aside.c.source_id == sources.c.id)
_NAMED = select(sources, now().label("now"), HAS_SET_ASIDE.label("has_set_aside")).where(
    sources.c.name == bindparam("source")
)
_CLAIMABLE = _NAMED.add_columns(QUEUE.label("due_in"), DUE.label("is_due")).where(_FREE)
_TAKE = update(sources).where(sources.c.id == bindparam("source")).values(lease_until=_LEASE_END)
_WHILE_HELD = _TAKE.where(sources.c.job_id == bindparam("job")).values(lapses=0)
_GIVE_UP = _WHILE_HELD.values(
    # A poll that was asked for meanwhile may concern something that this job had already passed.
    due_at=now() + case((sources.c.wanted, bindparam("delay_if_wanted")), else_=bindparam("delay")),
    halt=func.coalesce(func.nullif(sources.c.halt, "failed"), bindparam("new_halt")),
    age=sources.c.age + bindparam("aging"),
    **_NO_LEASE,
)
_GIVE_UP_FINISHED = _GIVE_UP.values(
    failures=0,
    last_success=now(),
    in_full_pass=False,
    last_full_pass=case((sources.c.in_full_pass, now()), else_=func.coalesce(sources.c.last_full_pass, now())),
)
_BEGIN_JOB = insert(jobs).values(started_at=now())
_PRUNE_JOBS = delete(jobs).where(jobs.c.source_id == bindparam("source"), jobs.c.number <= bindparam("last"))
_UPDATE_JOB = update(jobs).where(jobs.c.id == bindparam("job"))
_END_JOB = _UPDATE_JOB.values(ended_at=now())


class Candidate(Struct, frozen=True):
    """A source that nobody is polling. One that reads a local path names its `machine`."""

    name: str
    host: str
    queue: str
    id: int = 0
    machine: str | None = None

    @property
    def can_run_here(self) -> bool:
        return self.machine is None or self.machine == this_machine()


class RebuildState(NamedTuple):
    """Which code derived a source's events. The fields are columns of `sources`."""

    events_version: int
    rebuild_position: int | None = None
    """The last item position that an unfinished rebuild has passed."""
    rebuild_code_digest: str | None = None
    """The code that began the unfinished rebuild."""


class Lease(Struct, frozen=True, kw_only=True):
    """The right to poll a source, with all that the job needs to begin."""

    job_id: str
    source_id: int
    source: Source
    secrets: dict[str, str]
    checkpoint: Json | None
    reread: bool
    """Whether this job begins a full pass."""
    full_passes: int
    in_full_pass: bool
    seconds_since_full_pass: float
    failures: int
    age: int
    rebuild: RebuildState
    error_streak: int
    has_set_aside: bool
    """Whether the source has any set-aside record, stored or not."""

    def rereading(self) -> Lease:
        """The lease of a job that begins a full pass."""
        return msgspec.structs.replace(self, reread=True, full_passes=self.full_passes + 1, in_full_pass=True)


class Ending(NamedTuple):
    """How a job ended, and what follows: the next job after `delay` seconds, unless its source comes to a `halt`."""

    outcome: Outcome
    delay: float
    halt: Halt | None = None
    journal: Journal | None = None


def source_of(row: Any) -> Source:
    return Source(
        name=row.name,
        type=row.type,
        url=row.url,
        project=row.project,
        every=row.every,
        options=row.options,
        schedule=msgspec.convert(row.schedule, Schedule),
    )


def candidates(db: Connection, *, due_only: bool, source_id: int | None = None) -> list[Candidate]:
    """The sources that could be claimed now, longest overdue first."""
    query = _CANDIDATES if source_id is None else _CANDIDATES.where(sources.c.id == source_id)
    rows = db.execute(query.where(DUE) if due_only else query).all()
    if is_shared(db):
        return [Candidate(*row) for row in rows]
    here = this_machine()  # an embedded store is on one machine, whatever that has come to be called
    return [Candidate(name, host, queue, number, machine and here) for name, host, queue, number, machine in rows]


def claim(db: Connection, name: str, holder: str, *, due_only: bool = False, reread: bool = False) -> Lease | None:
    """Start a job on a source, unless another one holds it."""
    row = db.execute(_CLAIMABLE, {"source": name}).one_or_none()
    if row is None or (due_only and not row.is_due):
        return None
    if row.job_id:
        abandon(db, sources.c.id == row.id, "its lease ran out")
        return claim(db, name, holder, due_only=due_only, reread=reread)
    job_id, number, reread = str(uuid.uuid4()), row.job_count + 1, reread or row.reread
    taken = {"job_id": job_id, "holder": holder, "job_count": number, "reread": reread, "wanted": False}
    db.execute(_TAKE, {"source": row.id, **taken})
    job = {"id": job_id, "source_id": row.id, "number": number, "queue": row.due_in, "status": "started", "counts": {}}
    db.execute(_BEGIN_JOB, {**job, "due_at": min(row.due_at, row.now)})
    db.execute(_PRUNE_JOBS, {"source": row.id, "last": number - JOBS_KEPT})
    return _build_lease(row, job_id, reread=reread)


def lock_source(db: Connection, name: str, holder: str) -> Lease | None:
    """Take the lease of the source `name`, even a removed one, without starting a job. None if it is held."""
    row = db.execute(_NAMED, {"source": indexable(name)}).one_or_none()
    if row is None:
        raise NoSuchSource(name)
    if row.job_id and row.lease_until >= row.now:
        return None
    abandon(db, sources.c.id == row.id, "its lease ran out")
    token = str(uuid.uuid4())
    db.execute(_TAKE, {"source": row.id, "job_id": token, "holder": holder})
    return _build_lease(row, token, reread=False)


def unlock_source(db: Connection, lease: Lease) -> None:
    """Release what `lock_source` took. The source's schedule stays as it was."""
    db.execute(update(sources).where(sources.c.job_id == lease.job_id).values(_NO_LEASE))


def renew_or_raise(db: Connection, lease: Lease) -> None:
    """Renew `lease` at the start of a transaction, or raise `LeaseLost`."""
    _fenced(db, _WHILE_HELD, lease, {})


def _build_lease(row: Any, job_id: str, *, reread: bool) -> Lease:
    return Lease(
        job_id=job_id,
        source_id=row.id,
        source=source_of(row),
        secrets=row.secrets,
        checkpoint=msgspec.json.decode(row.checkpoint) if row.checkpoint else None,
        reread=reread,
        full_passes=row.full_passes,
        in_full_pass=row.in_full_pass,
        seconds_since_full_pass=row.now - (row.last_full_pass or row.now),
        failures=row.failures,
        age=row.age,
        rebuild=RebuildState(row.events_version, row.rebuild_position, row.rebuild_code_digest),
        error_streak=row.error_streak,
        has_set_aside=row.has_set_aside,
    )


def held(db: Connection, holder: str) -> Sequence[str]:
    """The jobs whose leases a holder has."""
    return db.scalars(select(sources.c.job_id).where(sources.c.holder == holder)).all()


def renew(db: Connection, job_ids: Collection[str]) -> None:
    db.execute(update(sources).where(sources.c.job_id.in_(job_ids)).values(lease_until=_LEASE_END))


def release(db: Connection, holder: str, *, died: bool = False) -> None:
    """Free the sources of a process that has ended."""
    (abandon if died else revoke)(db, sources.c.holder == holder, "its process ended")


def abandon(db: Connection, which: ColumnElement[bool], reason: str) -> None:
    """End the jobs of a process that died. A source that keeps taking its process down is failing, and must wait."""
    source_ids = db.scalars(select(sources.c.id).where(which, sources.c.job_id.is_not(None))).all()
    revoke(db, these := sources.c.id.in_(source_ids), reason)
    db.execute(update(sources).where(these).values(lapses=sources.c.lapses + 1))
    excess = sources.c.lapses - TOLERATED_LAPSES
    failed = {
        "last_status": "failed",
        "last_message": "its jobs keep dying with their process, perhaps for lack of memory",
    }
    wait = case((excess < 60, 5 * excess), else_=300)
    db.execute(
        update(sources).where(these, excess > 0).values(failures=sources.c.failures + 1, due_at=now() + wait, **failed)
    )


def revoke(db: Connection, which: ColumnElement[bool], reason: str) -> None:
    """End the jobs of some sources. Whatever those jobs try to write afterwards is refused."""
    running = jobs.c.id.in_(select(sources.c.job_id).where(which))
    db.execute(update(jobs).where(running).values(status="stopped", message=reason, ended_at=now()))
    db.execute(update(sources).where(which, sources.c.job_id.is_not(None)).values(due_at=now(), **_NO_LEASE))


def advance(db: Connection, lease: Lease, checkpoint: Json | None, counts: Counts) -> None:
    """Begin a batch: check the lease, and note where the source stands once the batch is in."""
    text = None if checkpoint is None else msgspec.json.encode(checkpoint).decode()
    passes = {"reread": False, "full_passes": lease.full_passes, "in_full_pass": lease.in_full_pass}
    _fenced(db, _WHILE_HELD, lease, {"checkpoint": text, **passes})
    db.execute(_UPDATE_JOB, {"job": lease.job_id, "counts": msgspec.to_builtins(counts)})


def finish(
    db: Connection,
    lease: Lease,
    outcome: Outcome,
    delay: float,
    halt: Halt | None = None,
    journal: Journal | None = None,
) -> None:
    """End a job. The arguments are those of an `Ending`."""
    status, message = outcome.status, outcome.message and indexable(outcome.message)
    changes: Json = {
        "delay": float(delay),
        "delay_if_wanted": 0.0 if status == "finished" else float(delay),
        "new_halt": halt,
        "aging": int(status in ("finished", "failed")),
    }
    if status != "stopped":
        changes |= {"last_status": status, "last_message": message}
    if status == "failed":
        changes["failures"] = lease.failures + 1
    _fenced(db, _GIVE_UP_FINISHED if status == "finished" else _GIVE_UP, lease, changes)
    ended = {"status": status, "message": message, "journal": msgspec.to_builtins(journal)}
    db.execute(_END_JOB, {"job": lease.job_id, **ended})


def _fenced(db: Connection, statement: Any, lease: Lease, values: Json) -> None:
    if not db.execute(statement, {"source": lease.source_id, "job": lease.job_id, **values}).rowcount:
        raise LeaseLost
