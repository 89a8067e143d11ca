"""What those who follow the logs keep in the store: how far they are, whose turn it is, and what was turned down."""

import time
from collections.abc import Mapping
from itertools import batched

from sqlalchemy import Connection, delete, func, insert, select

from tidings.store import bulk, dialects
from tidings.store.database import IN_CLAUSE_SIZE, Store
from tidings.store.encoding import indexable
from tidings.store.leases import LEASE_SECONDS
from tidings.store.tables import counters, cursors, duties, undelivered

Positions = dict[str, int]  # by log: events, items or people

_ASK_AGAIN_SECONDS = 1.0


def heads(db: Connection) -> Positions:
    return dict(db.execute(select(counters).where(counters.c.name.in_(("events", "items", "people")))).all())


def positions(db: Connection, follower: str) -> Positions:
    query = select(cursors.c.log, cursors.c.position).where(cursors.c.follower == follower)
    return dict(db.execute(query).all())


def advance(db: Connection, follower: str, reached: Mapping[str, int]) -> None:
    """A cursor never moves back, so a follower that was thought dead can do no harm."""
    before = positions(db, follower)
    bulk.overwrite(db, cursors, [(follower, log, max(at, before.get(log, 0))) for log, at in reached.items()])


def note_refusals(db: Connection, follower: str, reasons: Mapping[str, str], delivered: list[str]) -> None:
    """Keep why documents were turned down, until they are delivered after all."""
    mine = undelivered.c.follower == follower
    if db.scalar(select(undelivered.c.document).where(mine).limit(1)):
        for some in batched(delivered, IN_CLAUSE_SIZE):
            db.execute(delete(undelivered).where(mine, undelivered.c.document.in_(some)))
    bulk.overwrite(db, undelivered, [(follower, name, indexable(why)) for name, why in reasons.items()])


def refusals(db: Connection) -> dict[str, tuple[int, str]]:
    """For each follower, how many documents were turned down, and one of the reasons."""
    query = select(undelivered.c.follower, func.count(), func.min(undelivered.c.reason))
    return {follower: (count, reason) for follower, count, reason in db.execute(query.group_by(undelivered.c.follower))}


def lags(db: Connection) -> dict[str, int]:
    """How many positions each follower is behind."""
    query = select(cursors.c.follower, func.sum(counters.c.value - cursors.c.position))
    query = query.join(counters, counters.c.name == cursors.c.log).group_by(cursors.c.follower)
    return {follower: int(lag) for follower, lag in db.execute(query)}


def forget(db: Connection, prefix: str, but: str = "") -> None:
    """Drop the followers whose names begin so."""
    for table in cursors, undelivered:
        db.execute(delete(table).where(table.c.follower.startswith(prefix, autoescape=True), table.c.follower != but))


def release_duties(db: Connection, holder: str) -> None:
    db.execute(delete(duties).where(duties.c.holder == holder))


class Duty:
    """Work that one process at a time should do, however many servers run. It is leased, like a source."""

    def __init__(self, store: Store, name: str, holder: str) -> None:
        self._store = store
        self._row = {"name": name, "holder": holder}
        self._is_mine = False
        self._ask_again = 0.0

    def is_mine(self) -> bool:
        """Takes the duty if it is free, and renews it. Call this every few seconds while doing it."""
        if time.monotonic() >= self._ask_again:
            self._is_mine = self._take()
            self._ask_again = time.monotonic() + (LEASE_SECONDS / 4 if self._is_mine else _ASK_AGAIN_SECONDS)
        return self._is_mine

    def _take(self) -> bool:
        with self._store.reading() as db:
            if self._is_anothers(db):
                return False
        with self._store.writing() as db:
            if self._is_anothers(db):
                return False
            db.execute(delete(duties).where(duties.c.name == self._row["name"]))
            db.execute(insert(duties).values({**self._row, "lease_until": dialects.now() + LEASE_SECONDS}))
            return True

    def _is_anothers(self, db: Connection) -> bool:
        live = select(duties.c.holder).where(duties.c.name == self._row["name"], duties.c.lease_until >= dialects.now())
        return db.scalar(live) not in (None, self._row["holder"])
