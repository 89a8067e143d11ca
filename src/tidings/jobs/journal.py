"""What a job leaves behind for those who look at it later: a summary of its items, and its log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tidings.credentials import redact
from tidings.model import Item, Journal, LogEntry, SetAside, Step
from tidings.store.encoding import indexable

MAX_ENTRIES = 100

_current: ContextVar[Journal | None] = ContextVar("journal", default=None)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if journal := _current.get():
            _write(journal, record.levelno, record.module, record.getMessage())


logging.getLogger("tidings").addHandler(_Handler(logging.INFO))


@contextmanager
def keeping() -> Iterator[Journal]:
    """A journal that gets what this thread logs."""
    journal = Journal()
    token = _current.set(journal)
    try:
        yield journal
    finally:
        _current.reset(token)


def note(journal: Journal, step: Step) -> None:
    if isinstance(step, SetAside):
        _write(journal, logging.WARNING, "run", f"Set aside {step.where}: {step.reason}")
    elif isinstance(step, Item):
        updated, offset = step["updated_on"], step.get("offset")
        journal.times = _spanning(journal.times, updated)
        journal.offsets = journal.offsets if offset is None else _spanning(journal.offsets, offset)
        journal.last_uuid = step["uuid"]


def _spanning[Value: Any](span: tuple[Value, Value, Value] | None, value: Value) -> tuple[Value, Value, Value]:
    return (min(span[0], value), max(span[1], value), value) if span else (value, value, value)


def _write(journal: Journal, level: int, module: str, message: str) -> None:
    if len(journal.log) < MAX_ENTRIES:
        journal.log.append(LogEntry(time.time(), indexable(redact(message)), module, level))
