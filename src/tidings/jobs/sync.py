"""Polling some sources once each, to the end."""

import logging
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from tidings import people
from tidings.errors import NoSuchSource
from tidings.jobs.engine import Engine
from tidings.jobs.housekeeping import tidy
from tidings.jobs.rebuild import update_outdated_sources
from tidings.model import Counts, Outcome
from tidings.store import Store, sources

log = logging.getLogger(__name__)

MAX_FRUITLESS_WAITS = 5

_LOOK_AGAIN_SECONDS = 0.1


class Sync:
    """Waits for rate limits and for other processes' polls, and skips nothing."""

    def __init__(self, store: Store, names: Sequence[str] = (), *, full: bool = False) -> None:
        self._store = store
        with store.reading() as db:
            halts = {status.source.name: status.halt for status in sources.statuses(db)}
        for name in set(names) - halts.keys():
            raise NoSuchSource(name)
        self.names = set(names) or {name for name, halt in halts.items() if halt not in ("paused", "completed")}
        self._is_for_all_sources = not names
        self._not_before = dict.fromkeys(self.names, 0.0)  # those that are neither running nor done
        self._to_reread = set(self.names if full else ())
        self._fruitless = dict.fromkeys(self.names, 0)
        self._told_to_wait: set[str] = set()
        self._ended: SimpleQueue[tuple[str, Outcome]] = SimpleQueue()
        self.engine = Engine(store, lambda name, outcome: self._ended.put((name, outcome)))

    def outcomes(self) -> Generator[tuple[str, Outcome]]:
        """Run the jobs, and yield each one's outcome with its source's name."""
        running = 0
        with self.engine:
            while self._not_before or running:
                running += self._start()
                with suppress(Empty):
                    name, outcome = self._ended.get(timeout=_LOOK_AGAIN_SECONDS)
                    while True:
                        running -= 1
                        yield name, self._settle(name, outcome)
                        name, outcome = self._ended.get_nowait()
        if self._is_for_all_sources:  # paused and removed ones still publish their events
            yield from update_outdated_sources(self._store, threading.Event(), frozenset(self.names))
        people.match(self._store)
        tidy(self._store)

    def _start(self) -> int:
        ready = {name for name, moment in self._not_before.items() if moment <= time.time()}
        if not ready:
            return 0
        free = [each for each in self.engine.free_sources(due_only=False) if each.name in ready]
        if taken := ready - {each.name for each in free}:
            self._wait_for(taken)
        foreign = [each for each in free if not each.can_run_here]
        for each in foreign:
            self._ended.put((each.name, Outcome("failed", Counts(), f"only the machine {each.machine} can read it")))
        here = (each for each in free if each.can_run_here)
        started = self.engine.start(here, due_only=False, reread=self._to_reread) + [each.name for each in foreign]
        for name in started:
            del self._not_before[name]
            self._to_reread.discard(name)
        return len(started)

    def _wait_for(self, taken: set[str]) -> None:
        existing = self._existing()
        for name in taken - existing:
            del self._not_before[name]
        for name in (taken & existing) - self._told_to_wait:
            log.info("%s: waiting for the poll that another process is running", name)
        self._told_to_wait |= taken

    def _settle(self, name: str, outcome: Outcome) -> Outcome:
        if outcome.status == "deferred":
            self._fruitless[name] = 0 if outcome.counts.read else self._fruitless[name] + 1
            if self._fruitless[name] > MAX_FRUITLESS_WAITS:
                return Outcome(
                    "failed", outcome.counts, f"still refused after {MAX_FRUITLESS_WAITS} waits: {outcome.message}"
                )
        if outcome.status in ("deferred", "stopped"):
            self._not_before[name] = outcome.resume_at or 0
        return outcome

    def _existing(self) -> set[str]:
        with self._store.reading() as db:
            return {source.name for source in sources.all_sources(db)}
