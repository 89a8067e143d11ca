"""What every retriever promises, as tests.

class TestMine(Conformance):
    @pytest.fixture
    def subject(self, my_server):
        return Subject("mine", my_server.url, grow=my_server.add_posts)
"""

import gzip
import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from compression import zstd
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pytest

from tidings.fetching import Backend, network, pacing, registry
from tidings.fetching.options import secret_texts
from tidings.jobs.batch import MAX_ITEMS, Batch
from tidings.model import Exchange, Item, Json, PublishedEvent, Reply, Step
from tidings.store import items, sources, tables
from tidings.store.recordings import StoreArchive
from tidings.testing.pipeline import Pipeline
from tidings.text import to_json


@dataclass(frozen=True)
class Subject:
    """A retriever, and an empty source for it on this machine."""

    type: str
    url: str
    grow: Callable[[int], object]
    """Makes the source hold this many more items."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """As for `tidings add --set`. Give credentials if the retriever can sign in."""
    large: int = 3 * MAX_ITEMS
    """A number of items that takes several batches, and several requests where the service has pages."""
    window: int = 3
    """How many requests a rate-limit window allows: the fewest with which a poll can make progress."""

    def backend(self) -> Backend[Any, Any]:
        retriever = registry.load(self.type)
        return retriever(**retriever.options_for(self.url) | dict(self.settings))


class Wire:
    """Stands between every `Client` and the network. It counts requests, and refuses those past an allowance."""

    def __init__(self) -> None:
        self.requests = 0
        self.allowance: int | None = None
        self._send = network.send

    def send(self, method: str, url: str, *rest: Any) -> Reply:
        self.requests += 1
        if self.allowance is not None and self.requests > self.allowance:
            return Reply(url, 429, {"retry-after": "3600"}, b"")
        return self._send(method, url, *rest)

    def open_window(self, requests: int) -> None:
        self.allowance = self.requests + requests
        pacing.host.cache_clear()


class _Killed(BaseException):
    """Nothing catches this, so a job gets no more chance to tidy up than under SIGKILL."""


class Conformance:
    @pytest.fixture(autouse=True)
    def wire(self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Wire]:
        monkeypatch.setenv("TIDINGS_DATA", str(tmp_path / "conformance" / "fetch"))
        wire = Wire()
        monkeypatch.setattr(network, "send", wire.send)
        yield wire
        pacing.host.cache_clear()

    @pytest.fixture
    def stores(self, subject: Subject, tmp_path: Path) -> Iterator[Callable[[], Pipeline]]:
        """Makes stores that have the subject as their source."""
        made: list[Pipeline] = []

        def make() -> Pipeline:
            made.append(Pipeline(tmp_path / "conformance" / f"store-{len(made)}"))
            made[-1].add(subject.url, subject.type, "subject", **subject.settings)
            return made[-1]

        yield make
        for store in made:
            store.close()

    def test_fetch_gives_each_item_once_in_its_envelope(self, subject: Subject) -> None:
        subject.grow(5)
        backend = subject.backend()
        fetched = list(backend.fetch())
        assert len({(item.category, item.key) for item in fetched}) == len(fetched) == 5
        for item in fetched:
            item_id = backend.metadata_id(item.data)
            assert item["uuid"] == hashlib.sha1(f"{backend.origin}:{item_id}".encode()).hexdigest()
            assert (item["origin"], item["search_fields"]["item_id"]) == (backend.origin, item_id)
            assert item["updated_on"] == backend.metadata_updated_on(item.data)
            assert item.category in backend.categories

    def test_events_depend_on_the_item_alone(self, subject: Subject) -> None:
        subject.grow(5)
        backend = subject.backend()
        for item in backend.fetch():
            events = list(backend.events(item, None))
            reloaded = items.decode(items.encode(to_json(item), item), item.key)
            assert events == list(subject.backend().events(reloaded, None))
            assert 0 < len(events) == len({event.key for event in events})

    def test_polls_store_what_is_new_and_nothing_else(self, subject: Subject, stores: Callable[[], Pipeline]) -> None:
        subject.grow(5)
        store = stores()
        assert store.sync().stored == 5
        head = store.head()
        assert store.sync().stored == store.sync(full=True).stored == 0
        assert store.head() == head
        subject.grow(2)
        assert store.sync().stored == 2
        assert _comparable(store.events()) == _undisturbed(stores)

    def test_a_killed_poll_resumes(
        self, subject: Subject, stores: Callable[[], Pipeline], monkeypatch: pytest.MonkeyPatch
    ) -> None:
        subject.grow(subject.large)
        store, add, survived = stores(), Batch.add, subject.large * 5 // 6
        countdown = iter(range(survived))

        def add_until_killed(batch: Batch, step: Step) -> None:
            if isinstance(step, Item) and next(countdown, None) is None:
                raise _Killed
            add(batch, step)

        with monkeypatch.context() as patch, pytest.raises(_Killed):  # noqa: PT012
            patch.setattr(Batch, "add", add_until_killed)
            store.poll()
        assert store.sync().read <= subject.large - survived + MAX_ITEMS
        assert _comparable(store.events()) == _undisturbed(stores)

    def test_a_source_larger_than_a_rate_limit_window_is_finished(
        self, subject: Subject, stores: Callable[[], Pipeline], wire: Wire
    ) -> None:
        if not subject.backend().records_replies:
            pytest.skip("this source is not read with HTTP requests")
        subject.grow(subject.large)
        expected, needed = _undisturbed(stores), wire.requests
        store = stores()
        wire.open_window(0)
        assert store.poll().status == "deferred"
        for _ in range(needed):
            wire.open_window(subject.window)
            if (outcome := store.poll()).status != "deferred":
                break
        assert outcome.status == "finished", outcome.message
        assert _comparable(store.events()) == expected

    def test_replay_gives_equal_items_offline(
        self, subject: Subject, stores: Callable[[], Pipeline], wire: Wire
    ) -> None:
        subject.grow(5)
        backend, store = subject.backend(), stores()
        fetched = _timeless(backend.fetch())
        store.sync()
        requests = wire.requests
        assert _timeless(backend.fetch_from_cache()) == fetched
        replayed = _timeless(backend.fetch_from_cache(archive=StoreArchive(store)))
        assert all(item in replayed for item in fetched)
        assert wire.requests == requests

    def test_no_secret_is_in_any_output(
        self, subject: Subject, stores: Callable[[], Pipeline], tmp_path: Path, caplog: pytest.LogCaptureFixture
    ) -> None:
        secrets = secret_texts(subject.backend().options)
        if not secrets:
            pytest.skip("this source takes no credentials")
        caplog.set_level(logging.DEBUG, "tidings")
        subject.grow(5)
        store = stores()
        store.sync()
        with store.reading() as db:
            bodies = tables.packs.c.bodies, tables.replies.c.body
            outputs = [
                zstd.decompress(body)
                for column in bodies
                for body in db.scalars(column.table.select().with_only_columns(column))
            ]
            outputs.append(msgspec.json.encode([sources.statuses(db), list(subject.backend().fetch()), caplog.text]))
        for path in filter(Path.is_file, (tmp_path / "conformance").rglob("*")):
            outputs += _recorded_bodies(path) if path.name.endswith(".jsonl.gz") else [path.read_bytes()]
        assert not [secret for secret in secrets if any(secret.encode() in output for output in outputs)]


def _undisturbed(stores: Callable[[], Pipeline]) -> dict[str, PublishedEvent]:
    store = stores()
    store.sync()
    return _comparable(store.events())


def _comparable(events: Iterable[PublishedEvent]) -> dict[str, PublishedEvent]:
    return {event.id: msgspec.structs.replace(event, position=0) for event in events}


def _timeless(fetched: Iterable[Item]) -> list[Json]:
    return [item | {"timestamp": None} for item in fetched]


def _recorded_bodies(path: Path) -> list[bytes]:
    beginning, *exchanges = gzip.decompress(path.read_bytes()).splitlines()
    return [beginning, *exchanges, *(msgspec.json.decode(line, type=Exchange).reply.body for line in exchanges)]
