"""Polling every source whenever it is due, for as long as the server runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tidings import people
from tidings.fetching import pacing
from tidings.jobs.alarms import Alarms
from tidings.jobs.engine import Engine, Report
from tidings.jobs.housekeeping import Housekeeper, Trimmer
from tidings.jobs.rebuild import Rebuilder
from tidings.model import Outcome
from tidings.store import Store
from tidings.store.leases import Candidate
from tidings.workers import ProcWorker, TimerProcWorker
lazy from tidings.jobs.cluster import Cluster

STALLED_SECONDS = 30.0

_GATHER_SECONDS = 0.02


class Scheduler(TimerProcWorker):
    """It keeps no schedule of its own, so a source added by another process is polled like any other.

    With a cluster, it runs only the sources that read this machine's files, and offers the rest to the workers.
    """

    interval = 0.2

    def __init__(self, store: Store, report: Report, cluster: Cluster | None = None) -> None:
        super().__init__("scheduler")
        self.engine = Engine(store, self._job_ended, cluster.host if cluster else pacing.host)
        self._report = report
        self._cluster = cluster

    def main_func(self) -> None:
        here: list[Candidate] = []
        elsewhere: list[Candidate] = []
        for each in self.engine.free_sources(due_only=True):
            (here if each.can_run_here and (each.machine or not self._cluster) else elsewhere).append(each)
        self.engine.start(here, due_only=True)
        if self._cluster:
            self._cluster.offer(elsewhere)
            self.engine.strike(elsewhere)
        self.stopping.wait(_GATHER_SECONDS)  # so that jobs which end together are replaced in one turn

    def has_stalled(self) -> bool:
        return time.monotonic() - self.last_good_turn > STALLED_SECONDS

    def _job_ended(self, name: str, outcome: Outcome) -> None:
        self.wake()
        self._report(name, outcome)


class Matchmaker(TimerProcWorker):
    interval = 1

    def __init__(self, store: Store) -> None:
        super().__init__("matching")
        self._store = store

    def main_func(self) -> None:
        people.match(self._store)


@contextmanager
def polling(store: Store, report: Report, cluster: Cluster | None = None) -> Iterator[Scheduler]:
    """Poll in the background until the block ends."""
    scheduler = Scheduler(store, report, cluster)
    workers = Rebuilder(store, report), Housekeeper(store), Trimmer(store), Alarms(store), Matchmaker(store)
    with scheduler.engine, running(scheduler, *workers):
        yield scheduler


@contextmanager
def running(*workers: ProcWorker, wait: float | None = 2.0) -> Iterator[None]:
    """Run workers in threads until the block ends. One that has not stopped `wait` seconds later is left behind."""
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.stop()
        stopped = time.monotonic()
        for worker in workers:
            worker.join(wait and max(stopped + wait - time.monotonic(), 0))
