"""Running recorded polls again, with their replies in place of the network."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from threading import Lock
from typing import Any

from tidings.errors import CacheMiss, SourceError
from tidings.model import Archive, Counts, Exchange, Reply, Step
from tidings.times import iso
lazy from tidings.fetching.backend import Backend


def replay(backend: Backend[Any, Any], archive: Archive, since: float) -> Iterator[Step]:
    """The steps of each poll of this source since a time, with the options and the clock that it had."""
    found = False
    for recording, exchanges in archive.recordings(type(backend).__name__, backend.origin, since):
        recorded = type(backend)(**recording.options).changed(tag=backend.options.tag)
        if recorded.category == backend.category:
            found = True
            context = replace(
                backend.context, offline=True, now=recording.started, counts=Counts(), replay=Replay(exchanges)
            )
            try:
                yield from recorded.steps(context, recording.checkpoint)
            except SourceError:
                if recording.complete:  # one that was cut short ends as it did then, and the next carries on
                    raise
            backend.context.counts.filtered += context.counts.filtered
    if not found:
        raise CacheMiss(f"no poll of {backend.origin} was recorded" + (f" since {iso(since)}" if since else ""))


class Replay:
    """Hands out recorded replies: the nth request with a fingerprint gets the nth reply to it."""

    def __init__(self, exchanges: Iterator[Exchange]) -> None:
        self._exchanges = exchanges
        self._passed: defaultdict[str, deque[Reply]] = defaultdict(deque)  # parallel requests change places
        self._lock = Lock()

    def __call__(self, fingerprint: str) -> Reply | None:
        with self._lock:
            if waiting := self._passed.get(fingerprint):
                return waiting.popleft()
            for exchange in self._exchanges:
                if exchange.fingerprint == fingerprint:
                    return exchange.reply
                self._passed[exchange.fingerprint].append(exchange.reply)
            return None
