"""The sources: saving, steering, listing and removing them."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, exists, func, insert, select, update

from tidings.errors import NoSuchSource
from tidings.folders import this_machine
from tidings.model import Counts, Health, Source, SourceStatus
from tidings.store import leases
from tidings.store.database import take_positions
from tidings.store.dialects import now
from tidings.store.encoding import indexable
from tidings.store.tables import items, jobs, memory, set_aside, sources
from tidings.store.vault import is_sealed

_HEALTH: dict[str | None, Health] = {None: "new", "finished": "ok", "deferred": "waiting", "failed": "failing"}
_UNTRIED = {"halt": None, "age": 0, "failures": 0, "lapses": 0}
_FRESH = {
    **_UNTRIED,
    "checkpoint": None,
    "reread": False,
    "wanted": False,
    "in_full_pass": False,
    "last_full_pass": None,
    "error_streak": 0,
    "last_status": None,
    "last_message": None,
    "last_success": None,
}
_WHAT_A_JOB_USES = ("type", "url", "options", "secrets", "removed")
# A request may add thousands under the write lock, and building a statement costs more than running it.
_CALLED = select(sources).where(sources.c.name == bindparam("called"))
_FORMER_HOLDER = _CALLED.where(sources.c.removed, exists().where(items.c.source_id == sources.c.id))
_ADD = insert(sources).values(created_at=now(), due_at=now())
_STATUSES = (
    select(
        *(each for each in sources.c if each.name not in ("checkpoint", "secrets")),
        select(func.count()).where(set_aside.c.source_id == sources.c.id).scalar_subquery().label("aside"),
        leases.DUE.label("is_due"),
        leases.QUEUE.label("due_in"),
        jobs.c.counts,
    )
    .select_from(sources.outerjoin(jobs, (jobs.c.id == sources.c.job_id) & ~leases.LAPSED))
    .where(~sources.c.removed)
)


def all_sources(db: Connection, *, removed: bool = False) -> list[Source]:
    query = select(sources).where(sources.c.removed == removed).order_by(sources.c.name)
    return [leases.source_of(row) for row in db.execute(query)]


def named(db: Connection, name: str) -> Source | None:
    row = _row(db, name)
    return leases.source_of(row) if row and not row.removed else None


def get_id_and_error_streak(db: Connection, name: str) -> tuple[int, int]:
    if (row := _row(db, name)) is None:
        raise NoSuchSource(name)
    return row.id, row.error_streak


def set_error_streak(db: Connection, source_id: int, error_streak: int) -> None:
    db.execute(update(sources).where(sources.c.id == source_id).values(error_streak=error_streak))


def at(db: Connection, url: str) -> list[tuple[Source, bool]]:
    """The sources that read an address, each with whether it is active. Those come first, oldest first."""
    spellings = [url.rstrip("/"), url.rstrip("/") + "/"]
    query = select(sources).where(sources.c.url.in_(spellings)).order_by(sources.c.removed, sources.c.id)
    return [(leases.source_of(row), not row.removed) for row in db.execute(query)]


def former_holder_of(db: Connection, name: str) -> Source | None:
    """The removed source of this name, if any of its items are still stored."""
    row = db.execute(_FORMER_HOLDER, {"called": name}).one_or_none()
    return leases.source_of(row) if row else None


def names_starting(db: Connection, start: str) -> set[str]:
    """Those that removed sources had too."""
    return set(db.scalars(select(sources.c.name).where(sources.c.name.startswith(indexable(start), autoescape=True))))


def stored_secrets(db: Connection, name: str) -> dict[str, str]:
    """A source's secrets as they rest: sealed, or as references."""
    return row.secrets if (row := _row(db, name)) else {}


def have_sealed_secrets(db: Connection) -> bool:
    return any(is_sealed(text) for secrets in db.scalars(select(sources.c.secrets)) for text in secrets.values())


def with_secret(db: Connection, option: str) -> Sequence[tuple[str, str, str]]:
    """The name and address of each source that has this secret, and the secret as it rests."""
    stored = sources.c.secrets[option].as_string()
    return db.execute(select(sources.c.name, sources.c.url, stored).where(stored.is_not(None))).all()


def save(db: Connection, source: Source, host: str, secrets: Mapping[str, str], *, reread: bool = True) -> None:
    """Add a source, or give the one with its name these settings. One without a host is read on this machine.

    With `reread`, new options start a full pass.
    """
    settings = msgspec.structs.asdict(source) | {
        "schedule": msgspec.to_builtins(source.schedule),
        "queue": source.schedule.queue or ("archive" if source.schedule.replay_since is not None else None),
        "host": host,
        "secrets": dict(secrets),
        "removed": False,
    }
    old, machine = _row(db, source.name), None if host else this_machine()
    if old is None:
        first = {"machine": machine, "event_count": 0, "job_count": 0, "full_passes": 0}
        db.execute(_ADD, first | _FRESH | settings)
        return
    this = sources.c.id == old.id
    if (old.type, old.url) != (source.type, source.url):
        forget_progress(db, old.id)
    elif reread and old.options != source.options:
        settings["reread"] = True
    if old.removed:
        settings |= {"machine": machine, "created_at": now(), **_UNTRIED}
    if any(getattr(old, name) != settings[name] for name in _WHAT_A_JOB_USES):
        leases.revoke(db, this, "its settings changed")
        settings["due_at"] = now()
    elif source.every < old.every and old.job_count:
        soon = now() + source.every
        settings |= {"wanted": True, "due_at": case((sources.c.due_at > soon, soon), else_=sources.c.due_at)}
    if source.project != old.project:
        settings["changed"] = take_positions(db, "people", 1)[0]
    db.execute(update(sources).where(this).values(**settings))


def start_after(db: Connection, name: str, time: float) -> None:
    _change(db, name, due_at=time)


def pause(db: Connection, name: str) -> None:
    """Stop a source's job, and start no other. Its checkpoint stays."""
    leases.revoke(db, _active(name), "its source was paused")
    _change(db, name, halt="paused")


def resume(db: Connection, name: str) -> None:
    """Go on with a source that was paused, has completed or has given up."""
    if _change(db, name, halt=sources.c.halt).halt:
        _change(db, name, due_at=now(), **_UNTRIED)


def poll_now(db: Connection, name: str) -> None:
    """Make a source due, or due again as soon as its running job ends. A rate limit is still waited out."""
    _change(db, name, wanted=True, due_at=case((sources.c.last_status == "deferred", sources.c.due_at), else_=now()))


def remove(db: Connection, name: str) -> tuple[int, Source]:
    """Stop polling a source and erase its secrets. Its events stay. Returns it, with its id."""
    if (row := _row(db, name)) is None:
        raise NoSuchSource(name)
    this = sources.c.id == row.id
    leases.revoke(db, this, "its source was removed")
    db.execute(update(sources).where(this).values(removed=True, secrets={}, alarm=None, due_at=now()))
    return row.id, leases.source_of(row)


def removed_after(db: Connection, time: float) -> Sequence[tuple[str, float]]:
    """Each one's address and the time of its removal, which its `due_at` holds. The earliest comes first."""
    query = select(sources.c.url, sources.c.due_at).where(sources.c.removed, sources.c.due_at > time)
    return db.execute(query.order_by(sources.c.due_at)).all()


def note_purged(db: Connection, source_id: int) -> None:
    """Tell those who follow the items that this source's earlier ones are gone."""
    this = (sources.c.id == source_id) & sources.c.removed
    db.execute(update(sources).where(this).values(purged=take_positions(db, "items", 1)[0]))


def purged_between(db: Connection, after: int, last: int) -> Sequence[tuple[str, int]]:
    query = select(sources.c.name, sources.c.purged).where(sources.c.purged > after, sources.c.purged <= last)
    return db.execute(query).all()


def forget_progress(db: Connection, source_id: int) -> None:
    """Make a source's next poll its first."""
    db.execute(update(sources).where(sources.c.id == source_id).values(**_FRESH))
    for table in memory, set_aside, jobs:
        db.execute(delete(table).where(table.c.source_id == source_id))


def statuses(db: Connection, name: str | None = None, *others: str) -> list[SourceStatus]:
    """How each source is doing, or only the named ones."""
    query = _STATUSES if name is None else _STATUSES.where(sources.c.name.in_(list(map(indexable, (name, *others)))))
    return sorted(map(_status, db.execute(query)), key=lambda status: status.source.name)


def _status(row: Any) -> SourceStatus:
    polling = row.counts is not None
    health = "polling" if polling and row.last_status != "failed" else _HEALTH[row.last_status]
    return SourceStatus(
        source=leases.source_of(row),
        health=row.halt if row.halt in ("paused", "completed") else health,
        message=row.last_message,
        failures=row.failures,
        last_success=row.last_success,
        next_poll=row.due_at,
        events=row.event_count,
        set_aside=row.aside,
        progress=msgspec.convert(row.counts, Counts) if polling else None,
        halt=row.halt,
        waits_in=row.due_in if row.is_due and not polling else None,
        age=row.age,
        created_at=row.created_at,
    )


def _row(db: Connection, name: str) -> Any:
    """That of a removed source too."""
    return db.execute(_CALLED, {"called": indexable(name)}).one_or_none()


def _active(name: str) -> ColumnElement[bool]:
    return (sources.c.name == indexable(name)) & ~sources.c.removed


def _change(db: Connection, name: str, **values: Any) -> Any:
    if row := db.execute(update(sources).where(_active(name)).values(values).returning(sources.c.halt)).one_or_none():
        return row
    raise NoSuchSource(name)
