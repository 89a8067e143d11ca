"""A store with jobs run in the calling thread, for tests."""

import threading
from pathlib import Path

import msgspec

from tidings import people
from tidings.jobs.rebuild import rebuild_source
from tidings.jobs.run import run_job
from tidings.jobs.sources import add_source
from tidings.model import Counts, Filter, Json, Outcome, PublishedEvent
from tidings.store import Store, events, items, leases

_HOLDER = "test"


class Pipeline(Store):
    def __init__(self, folder: Path, database: str | None = None) -> None:
        super().__init__(folder, database)
        self.source = ""

    def add(self, url: object, type: str | None = None, name: str | None = None, **settings: str) -> str:
        """Add a source, which `poll` then means by default."""
        self.source = add_source(self, str(url), type=type, name=name, settings=settings)[0].name
        return self.source

    def poll(self, name: str | None = None, *, full: bool = False) -> Outcome:
        """Run one job, taking over from any earlier one that was killed."""
        with self.writing() as db:
            leases.release(db, _HOLDER)
            lease = leases.claim(db, name or self.source, _HOLDER, reread=full)
        assert lease, "the source is missing, or another process holds it"
        outcome = run_job(self, lease, threading.Event(), Counts())
        people.match(self)
        return outcome

    def sync(self, name: str | None = None, *, full: bool = False) -> Counts:
        """Run one job that must succeed."""
        outcome = self.poll(name, full=full)
        assert outcome.status == "finished", outcome.message
        return outcome.counts

    def rebuild(self, name: str | None = None) -> Outcome:
        """Derive a source's events again from its stored items, as `tidings rebuild` does."""
        outcome = rebuild_source(self, name or self.source, Counts())
        people.match(self)
        return outcome

    def events(self, wanted: Filter | None = None) -> list[PublishedEvent]:
        """The current events, oldest first."""
        with self.reading() as db:
            return list(events.chronological(db, wanted or Filter()))

    def items(self, *, all_versions: bool = False) -> list[Json]:
        with self.reading() as db:
            return [msgspec.json.decode(line) for line in items.stored(db, all_versions=all_versions)]

    def head(self) -> int:
        with self.reading() as db:
            return events.head(db)
