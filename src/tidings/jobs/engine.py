"""Running jobs in this process's threads, and keeping their leases."""

import threading
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from tidings.fetching import pacing
from tidings.jobs import policy
from tidings.jobs.holder import Holder
from tidings.jobs.run import run_job
from tidings.model import Counts, Outcome
from tidings.store import Store, leases
from tidings.store.leases import Candidate, Lease
from tidings.workers import TimerProcWorker

STOP_WAIT_SECONDS = 2.0

_KEPT_SECONDS_PER_SOURCE = 0.0002

Report = Callable[[str, Outcome], None]


@dataclass
class Job:
    candidate: Candidate
    lease: Lease
    counts: Counts = field(default_factory=Counts)
    stop: threading.Event = field(default_factory=threading.Event)
    began: float = field(default_factory=time.monotonic)


class Engine:
    """Claims sources and runs their jobs. `on_end` is told each outcome, from the job's thread."""

    def __init__(self, store: Store, on_end: Report, host: Callable[[str], pacing.Host] = pacing.host) -> None:
        self.store = store
        self.holder = Holder(store)
        self._on_end = on_end
        self._host = host
        self._jobs: dict[str, Job] = {}
        self._changed = threading.Condition()
        self._free: dict[str, Candidate] = {}
        self._free_until: dict[bool, float] = {}
        self._keeper = _LeaseKeeper(self)

    def __enter__(self) -> Self:
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Let jobs commit what they have. One stuck on a silent server is left behind, without its lease."""
        for job in self.running():
            job.stop.set()
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs, STOP_WAIT_SECONDS)
        self._keeper.stop()
        self._keeper.join(STOP_WAIT_SECONDS)
        self.holder.close()

    def running(self) -> list[Job]:
        with self._changed:
            return list(self._jobs.values())

    def progress(self) -> dict[str, Counts]:
        return {job.candidate.name: job.counts for job in self.running()}

    def free_sources(self, *, due_only: bool) -> list[Candidate]:
        """A long list is kept for a moment. Reading it anew for each few jobs would cost the square of its length."""
        if time.monotonic() >= self._free_until.get(due_only, 0):
            self.holder.release_the_dead()
            with self.store.reading() as db:
                self._free = {each.name: each for each in leases.candidates(db, due_only=due_only)}
            self._free_until = {due_only: time.monotonic() + len(self._free) * _KEPT_SECONDS_PER_SOURCE}
        return list(self._free.values())

    def strike(self, dealt_with: Iterable[Candidate]) -> None:
        """Take these off the list that is being kept."""
        for each in dealt_with:
            self._free.pop(each.name, None)

    def start(self, waiting: Iterable[Candidate], *, due_only: bool, reread: Collection[str] = ()) -> list[str]:
        """Start as many of these as there is room for, and return their names."""
        now = time.monotonic()
        admitted = policy.admit(waiting, [(job.candidate, now - job.began) for job in self.running()])
        if not admitted:
            return []
        with self.store.writing() as db:
            claim = partial(leases.claim, db, holder=self.holder.name, due_only=due_only)
            jobs = [Job(each, lease) for each in admitted if (lease := claim(each.name, reread=each.name in reread))]
        self.strike(admitted)
        with self._changed:
            self._jobs |= {job.lease.job_id: job for job in jobs}
        for job in jobs:
            # A daemon, since a read from a silent server cannot be interrupted and must not keep the process alive.
            threading.Thread(target=self._run, args=(job,), name=job.candidate.name, daemon=True).start()
        return [job.candidate.name for job in jobs]

    def run(self, source_id: int, queue: str) -> None:
        """Run a source's job in the calling thread, if it is still due in this queue."""
        with self.store.writing() as db:
            due = leases.candidates(db, due_only=True, source_id=source_id)
            if not (due and due[0].queue == queue and due[0].can_run_here):
                return
            if not (lease := leases.claim(db, due[0].name, self.holder.name, due_only=True)):
                return
        job = Job(due[0], lease)
        with self._changed:
            self._jobs[lease.job_id] = job
        self._run(job)

    def _run(self, job: Job) -> None:
        try:
            outcome = run_job(self.store, job.lease, job.stop, job.counts, self._host)
        finally:
            with self._changed:
                del self._jobs[job.lease.job_id]
                self._changed.notify_all()
        if outcome.status in ("stopped", "deferred"):  # it is free again, and has more to read
            self._free_until = {}
        self._on_end(job.candidate.name, outcome)


class _LeaseKeeper(TimerProcWorker):
    """Renews leases whether or not their jobs make progress, and stops the jobs that have lost theirs."""

    interval = 0.5

    def __init__(self, engine: Engine) -> None:
        super().__init__("lease keeper")
        self._engine = engine
        self._renewed = time.monotonic()

    def main_func(self) -> None:
        jobs, store = self._engine.running(), self._engine.store
        if not jobs:
            self._renewed = time.monotonic()
            return
        with store.reading() as db:
            held = set(leases.held(db, self._engine.holder.name))
        for job in jobs:
            if job.lease.job_id not in held:
                job.stop.set()
        if time.monotonic() - self._renewed >= leases.LEASE_SECONDS / 4:
            with store.writing() as db:
                leases.renew(db, [job.lease.job_id for job in jobs])
            self._renewed = time.monotonic()
