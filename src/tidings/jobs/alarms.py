"""Saying in the feed when a source keeps failing or is overdue, and when it is well again."""

import time
from typing import Any

from sqlalchemy import Connection, case, select, update

from tidings.model import Event
from tidings.store import Store, leases, log
from tidings.store.dialects import now
from tidings.store.encoding import digest
from tidings.store.tables import sources
from tidings.times import iso
from tidings.workers import TimerProcWorker

FAILURES = 3
OVERDUE_SECONDS = 300.0


class Alarms(TimerProcWorker):
    """Each change of state is noted with its event in one transaction, so two servers do not raise it twice."""

    interval = 1

    def __init__(self, store: Store) -> None:
        super().__init__("alarms")
        self._store = store
        self._started = time.monotonic()

    def main_func(self) -> None:
        # After a pause of the server every source is late, and none of them is to blame.
        may_be_overdue = time.monotonic() - self._started > OVERDUE_SECONDS
        with self._store.reading() as db:
            if not _changes(db, may_be_overdue):
                return
        with self._store.writing() as db:
            for row in _changes(db, may_be_overdue):
                event = _event(row)
                entry = log.Entry.of(digest((row.name, event.type, row.now)), event, None)
                log.replace(db, row.id, [], [(None, entry)])
                db.execute(
                    update(sources)
                    .where(sources.c.id == row.id)
                    .values(alarm=None if row.change == "well" else row.change, alarm_at=now())
                )


def _changes(db: Connection, may_be_overdue: bool) -> list[Any]:
    columns = sources.c
    late = now() - columns.due_at
    is_idle = columns.job_id.is_(None) | leases.LAPSED
    is_late = columns.halt.is_(None) & (late > OVERDUE_SECONDS) & (late > columns.every)
    change = case(
        (columns.halt == "failed", "given up"),
        (columns.failures >= FAILURES, "failing"),
        (is_late & is_idle & columns.alarm.is_(None) & may_be_overdue, "overdue"),
        (columns.alarm.is_not(None) & (columns.last_success > columns.alarm_at), "well"),
    )
    query = select(
        *columns["id", "name", "failures", "last_message", "due_at"], change.label("change"), now().label("now")
    )
    return list(
        db.execute(
            query.where(~columns.removed, change.is_not(None), change.is_distinct_from(columns.alarm)).limit(200)
        )
    )


def _event(row: Any) -> Event:
    if row.change in ("failing", "given up"):
        title = f"{row.name} has given up" if row.change == "given up" else f"{row.name} keeps failing"
        return Event(type="SOURCE_FAILING", title=title, time=row.now, content=row.last_message or "")
    if row.change == "overdue":
        content = f"It has been due since {iso(row.due_at)}, and no worker has taken it."
        return Event(type="SOURCE_OVERDUE", title=f"{row.name} is overdue", time=row.now, content=content)
    return Event(type="SOURCE_RECOVERED", title=f"{row.name} is being read again", time=row.now)
