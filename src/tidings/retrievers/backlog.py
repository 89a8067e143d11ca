"""Records that a service lists and then fails to give. Each is set aside, and tried again by later polls."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import msgspec

from tidings.errors import MALFORMED, Blocked, CacheMiss, SourceError, Unreachable
from tidings.fetching import Backend, Context
from tidings.model import Exchange, Json, RecordError, Recovered, Reply, Seen, SetAside, Step
from tidings.text import to_json

log = logging.getLogger(__name__)

Reader = Callable[[list[Json]], Iterable[Iterable[Step]]]
"""Gives the steps for each of these records, in their order."""

FAULTS = (SourceError, *MALFORMED)
NO_RECORDS_FAULT = (Blocked, CacheMiss, Unreachable)

_OUTAGE = 5  # failures in a row
_MOST_ENTRIES = 1000
_PROMPT_TRIES, _FIRST_PAUSE, _LONGEST_PAUSE = 3, 600, 86400


@contextmanager
def dispensable() -> Iterator[None]:
    """Around asking for something, such as a profile, that a record can do without if the service fails on it."""
    try:
        yield
    except NO_RECORDS_FAULT:
        raise
    except FAULTS as error:
        log.debug("Going on without it: %r", error)


class _Entry(msgspec.Struct, frozen=True):
    record: Json
    tries: int = 0
    due: float = 0


class Backlog:
    """A failure with no success after it may be the whole service's, so it also fails the poll, though only once."""

    def __init__(self, backend: Backend[Any, Any], identify: Callable[[Json], tuple[str, Seen]]) -> None:
        """`identify` gives what users call a listed record, and its item's key."""
        self._context, self._identify, self._name = backend.context, identify, f"backlog {backend.category}"
        stored = remembered(self._context, self._name, lambda: self._context.memory.get(self._name))
        self._entries = msgspec.convert(stored, dict[str, _Entry])
        self._untried = set(self._entries)
        self._failures: list[SourceError] = []

    def guarding(self, read: Reader) -> Reader:
        """The same reader, going on past the records that fail."""

        def guarded(records: list[Json]) -> Iterator[Iterable[Step]]:
            shares = [records]
            while shares:
                share, done = shares.pop(), 0
                if len(self._failures) >= _OUTAGE:
                    raise self._failures[-1]
                try:
                    for steps in read(share) if share else ():
                        yield chain(list(steps), self.succeeded(share[done]))
                        done += 1
                except NO_RECORDS_FAULT:
                    raise
                except FAULTS as error:
                    if len(share) == 1:
                        yield self.failed(share[0], error)
                    else:  # one request may have been for them all
                        half = (done + 1 + len(share)) // 2
                        shares += share[half:], share[done + 1 : half], share[done : done + 1]

        return guarded

    def succeeded(self, record: Json) -> Iterator[Step]:
        """To follow the record's own steps, so that it leaves the backlog only once they are stored."""
        self._failures.clear()
        self._untried.discard(where := self._identify(record)[0])
        if self._entries.pop(where, None):
            self._save()
            yield Recovered(where)

    def failed(self, record: Json, error: Exception) -> list[Step]:
        where, seen = self._identify(record)
        if where not in self._entries and isinstance(error, SourceError):
            if len(self._failures) >= _OUTAGE or len(self._entries) >= _MOST_ENTRIES:
                raise error
            self._failures.append(error)
        tries = self._entries.get(where, _Entry(record)).tries + 1
        pause = min(_FIRST_PAUSE * 2 ** (tries - _PROMPT_TRIES), _LONGEST_PAUSE) if tries >= _PROMPT_TRIES else 0
        self._entries[where] = _Entry(record, tries, self._context.now + pause)
        self._untried.discard(where)
        self._save()
        if isinstance(error, SourceError):
            return [seen, SetAside(where, str(error))]
        log.debug("Reading %s failed", where, exc_info=error)
        return [seen, RecordError(where, f"it is malformed: {error!r}")]

    def retried(self, read: Reader) -> Iterator[Step]:
        """Ends a poll's reading, with another try at what earlier polls set aside."""
        if self._failures:
            raise self._failures[-1]
        in_vain = 0
        for where, entry in sorted(self._entries.items(), key=lambda pair: pair[1].due):
            if where in self._untried and entry.due <= self._context.now and in_vain < _OUTAGE:
                for steps in self.guarding(read)([entry.record]):
                    yield from steps
                in_vain += where in self._entries

    def _save(self) -> None:
        self._context.memory.put(self._name, to_json(msgspec.to_builtins(self._entries)))


def remembered(context: Context, name: str, recall: Callable[[], bytes | None]) -> Any:
    """A JSON object from the poll's memory. It is recorded like a reply, since a replay has no memory."""
    fingerprint = f"memory {name}"
    if context.replay:
        reply = context.replay(fingerprint)
        return json.loads((reply and reply.body) or b"{}")
    body = recall() or b"{}"
    if context.record:
        context.record(Exchange(fingerprint, Reply(fingerprint, 200, {}, body)))
    return json.loads(body)
