"""The retriever base, through a plug-in that is found by its entry point."""

import os
import time
from datetime import UTC, date, datetime

import pytest

from tests.support.paged import Paged, Service
from tidings.errors import CacheMiss, SourceError, TidingsError, UsageError
from tidings.fetching import registry
from tidings.fetching.replaying import Replay
from tidings.model import Exchange, Reply
from tidings.store import recordings
from tidings.store.recordings import StoreArchive
from tidings.testing import Conformance, Subject


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    info = tmp_path / "site-packages" / "paged-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: paged\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[tidings.retrievers]\npaged = tests.support.paged:Paged\nbroken = absent:Nothing\n"
    )
    monkeypatch.syspath_prepend(info.parent)
    registry._plug_ins.cache_clear()
    yield
    registry._plug_ins.cache_clear()


@pytest.fixture
def service(site):
    return Service(site)


class TestPagedService(Conformance):
    @pytest.fixture
    def subject(self, service):
        return Subject("paged", service.url, service.grow, {"username": "ines", "password": "pass-w0rd"})


def ids(items):
    return [item.data["id"] for item in items]


def test_plug_ins_are_listed_and_a_broken_one_harms_no_other(store, repo):
    assert {"git", "paged", "broken"} <= set(registry.names())
    with pytest.raises(TidingsError, match=r"broken .* cannot be loaded"):
        registry.load("broken")
    assert store.add(repo) == "project"


def test_the_uuid_is_percevals():
    assert (
        Paged("https://example.org/repo.git").item({"id": "0123abc"}, updated_on=0)["uuid"]
        == "71a0a8416daf9acbf81e5083117795c45ea34599"
    )


def test_options_are_read_as_people_type_them():
    typed = {
        "Page-Size": "7",
        "SSL_VERIFY": "No",
        "from-date": "2 Jan 2024",
        "api_token": "abc",
        "max_rate": "2.5",
        "to_date": date(2025, 1, 1),
    }
    options = Paged("http://127.0.0.1", **typed).options
    assert (options.page_size, options.ssl_verify, options.token, options.max_rate) == (7, False, "abc", 2.5)
    assert (options.from_date, options.to_date) == (datetime(2024, 1, 2, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pagesize": "1"}, "did you mean page_size"),
        ({"page_size": "many"}, "option page_size"),
        ({"page_size": "0"}, "option page_size"),
        ({"from_date": "01/02/2024"}, "day or the month first"),
        ({"from_date": "2024-02-01", "to_date": "2024-01-01"}, "later than"),
        ({"category": "comment"}, "choose from post"),
        ({"url": ""}, "url is required"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(UsageError, match=cause):
        Paged(**{"url": "http://127.0.0.1"} | options)


def test_options_of_one_fetch_do_not_stick(service):
    service.grow(3)
    backend = Paged(service.url)
    assert ids(backend.fetch(from_date=datetime(1970, 1, 3, tzinfo=UTC))) == [2, 3]
    assert ids(backend.fetch()) == [1, 2, 3]


def test_classified_fields_are_left_out_and_not_recorded(service):
    service.grow(1)
    (item,) = Paged(service.url).fetch(filter_classified=True)
    assert (item.data["readers"], item["classified_fields_filtered"]) == ([{}], ["readers.email"])
    with pytest.raises(CacheMiss, match="no poll"):
        list(Paged(service.url).fetch_from_cache())


def test_a_replay_runs_each_recording_with_its_own_options(service, site):
    service.grow(2)
    list(Paged(service.url, page_size=1).fetch())
    between = datetime.now(UTC)
    service.grow(1)
    list(Paged(service.url).fetch())
    list(Paged(service.url).fetch(no_archive=True))
    site.close()
    assert ids(Paged(service.url).fetch_from_cache()) == [1, 2, 1, 2, 3]
    assert ids(Paged(service.url).fetch_from_cache(between)) == [1, 2, 3]


def test_a_fetch_that_fails_leaves_no_recording(service, site, tmp_path):
    service.grow(2)
    site.in_turn("/posts", service.answer, (404, {}, ""))
    with pytest.raises(SourceError):
        list(Paged(service.url, page_size=1, archive_path=tmp_path / "archive").fetch())
    assert not list((tmp_path / "archive").glob("*/*"))


def test_a_miss_is_an_error_and_never_goes_online(service, site, monkeypatch):
    list(Paged(service.url).fetch())
    monkeypatch.setattr(Paged, "decode_checkpoint", lambda self, _: self.checkpoint_type(5))
    with pytest.raises(CacheMiss, match="after=5"):
        list(Paged(service.url).fetch_from_cache())
    assert len(site.requests) == 1


def test_equal_requests_get_their_replies_in_order_whatever_comes_between():
    replay = Replay(iter(Exchange(name[0], Reply(name, 200, {}, b"")) for name in ("a1", "b1", "a2")))
    assert [reply and reply.url for reply in map(replay, "baaa")] == ["b1", "a1", "a2", None]


def test_only_the_default_folder_is_pruned(service, tmp_path):
    for folder, left in (None, 1), (tmp_path / "kept", 2):
        backend = Paged(service.url, archive_path=folder)
        list(backend.fetch())
        recorded = folder or tmp_path / "data" / "archives"
        os.utime(next(recorded.glob("*/*")), (0, time.time() - 31 * 86400))
        list(backend.fetch())
        assert len(list(recorded.glob("*/*"))) == left


def test_jobs_that_were_cut_short_replay_as_one_read_until_they_are_pruned(service, site, store):
    service.grow(4)
    site.in_turn("/posts", service.answer, (404, {}, ""), service.answer)
    store.add(service.url, "paged", page_size="2")
    assert [store.poll().status for _ in range(3)] == ["failed", "finished", "finished"]
    backend, archive = Paged(service.url), StoreArchive(store)
    assert ids(backend.fetch_from_cache(archive=archive)) == [1, 2, 3, 4]
    assert len(list(archive.recordings("Paged", service.url, 0))) == 2  # the poll that found nothing is not kept
    recordings.prune(store)
    assert len(list(archive.recordings("Paged", service.url, 0))) == 2
    recordings.prune(store, size=1)
    assert not list(archive.recordings("Paged", service.url, 0))
