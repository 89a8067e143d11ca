"""Against the real HyperKitty. A relay in front of it counts requests and makes faults."""

import gzip
from datetime import UTC, datetime, timedelta

import pytest
import urllib3

from tests.support.comparing import by_uuid, fetched
from tests.support.mail_archives import START, hyperkitty, letter
from tidings.errors import Denied, NotFound
from tidings.retrievers.hyperkitty import backend as retriever
from tidings.store import sources
from tidings.testing import Conformance, Subject


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    with hyperkitty(tmp_path_factory.mktemp("hyperkitty")) as make:
        yield make


@pytest.fixture(autouse=True)
def small_exports(monkeypatch):
    monkeypatch.setattr(retriever, "_MAILS_IN_AN_EXPORT", 10)


class TestHyperKitty(Conformance):
    @pytest.fixture
    def subject(self, lists):
        archive = lists()
        return Subject("hyperkitty", archive.url, archive.grow, {"token": "t0ken-of-the-list"}, large=25, window=6)

    def test_replay_gives_equal_items_offline(self, subject, wire):
        """No two exports are alike, so a replay equals only its own poll."""
        subject.grow(5)
        items, requests = by_uuid(subject.backend().fetch()), wire.requests
        assert (by_uuid(subject.backend().fetch_from_cache()), wire.requests) == (items, requests)


@pytest.fixture
def archive(lists, site):
    archive = lists()

    def relay(request):
        reply = urllib3.request("GET", archive.site + request.target)
        return reply.status, {"Content-Type": reply.headers["Content-Type"]}, reply.data

    site.routes["*"] = archive.relay = relay
    archive.relayed_url = f"{site.url}/list/{archive.name}/"
    return archive


def set_aside(store):
    with store.reading() as db:
        return sources.statuses(db)[0].set_aside


def exports(site):
    return [(each.query["start"], each.query["end"]) for each in site.requests if "/export/" in each.path]


def test_a_mail_links_to_its_page_and_joins_its_thread(archive, store):
    archive.add(letter("a"), letter("b", START + timedelta(hours=1), headers="In-Reply-To: <a@example.org>\n"))
    store.add(f"{archive.url}thread/ABC/")
    store.sync()
    first, reply = store.events()
    assert (first.title, first.content, first.author.email) == ("a", "Hello.", "ines@example.org")
    assert (reply.thread, reply.participants) == (first.thread, [])
    page = first.link.replace("/list/", "/api/list/").replace("/message/", "/email/")
    assert urllib3.request("GET", page).json()["subject"] == "a"


def test_only_the_days_of_new_mail_are_exported(archive, store, site):
    archive.grow(25)
    store.add(archive.relayed_url)
    assert store.sync().stored == 25
    site.requests.clear()
    assert (store.sync().read, len(site.requests)) == (0, 1)
    archive.add(letter("late", datetime(1999, 5, 5, tzinfo=UTC)), letter("early", datetime(2090, 1, 1, tzinfo=UTC)))
    assert store.sync().stored == 2
    assert sorted(exports(site)) == [("1999-05-05", "1999-05-06"), ("2090-01-01", "2090-01-02")]
    archive.grow(15)  # more than the first listing shows
    assert store.sync().read == 15


def test_imported_mail_is_found(archive, store):
    archive.grow(2)
    store.add(archive.url)
    store.sync()
    archive.add(letter("old", datetime(2001, 5, 5, tzinfo=UTC)), how="import")
    assert store.sync().stored == 1


def test_it_works_without_the_api(archive, store, site, monkeypatch):
    site.routes[f"/api/list/{archive.name}/emails/"] = (403, {}, "")
    site.routes[f"/list/{archive.name}/"] = "<html>The list</html>"
    archive.grow(3)
    store.add(archive.relayed_url)
    assert store.sync().stored == 3
    archive.add(letter("new", datetime.now(UTC)), letter("late"))
    assert store.sync().stored == 1
    monkeypatch.setattr(retriever, "_SECONDS_BETWEEN_SWEEPS", 0)
    assert store.sync().stored == 1


@pytest.mark.parametrize("is_noticed_by_http", [False, True])
def test_a_cut_off_export_fails_and_is_read_again(archive, store, site, is_noticed_by_http):
    def cut(request):
        status, headers, body = archive.relay(request)
        if request.query.get("start", "").startswith("0001"):
            return status, headers | ({"Content-Length": len(body)} if is_noticed_by_http else {}), body[:-30]
        return status, headers, body

    archive.grow(25)
    site.routes["*"] = cut
    store.add(archive.relayed_url)
    outcome = store.poll()
    assert (outcome.status, outcome.message.endswith("the archive is cut off")) == ("failed", True)
    assert "m24" in {event.title for event in store.events()}
    site.routes["*"] = archive.relay
    store.sync()
    assert len(store.events()) == 25


def test_a_mail_that_always_breaks_the_export_costs_only_its_day(archive, store, site):
    def break_at_the_mail(request):
        if "/export/" in request.path and request.query["start"] <= "2024-01-09" < request.query["end"]:
            return gzip.compress(b"")[:-8]
        return archive.relay(request)

    archive.grow(6)
    site.routes["*"] = break_at_the_mail
    store.add(archive.relayed_url)
    assert store.poll().status == "failed"
    assert "from 2024-01-09 to 2024-01-09" in store.poll().message
    assert [event.title for event in store.events()] == ["m0", "m1", "m3", "m4", "m5"]
    site.requests.clear()
    assert (store.sync().stored, len(site.requests), set_aside(store)) == (0, 2, 1)
    site.routes["*"] = archive.relay
    assert (store.sync().stored, set_aside(store)) == (1, 0)


def test_a_server_that_breaks_every_export_is_not_searched(archive, store, site):
    archive.grow(2)
    site.routes["*"] = lambda request: gzip.compress(b"")[:-8] if "/export/" in request.path else archive.relay(request)
    store.add(archive.relayed_url)
    assert [store.poll().status for _ in range(3)] == ["failed"] * 3
    assert len(exports(site)) == 5


def test_refusals_name_their_cause(site):
    url = f"{site.url}/list/dev@example.org/"
    with pytest.raises(NotFound):
        fetched("hyperkitty", url)
    site.routes["*"] = '<html><input type="password" name="password"></html>'
    with pytest.raises(Denied, match="page to sign in"):
        fetched("hyperkitty", url)
    site.routes["*"] = (400, {}, "Archive download disabled.")
    site.routes["/api/list/dev@example.org/emails/"] = {"count": 1, "results": [{"message_id_hash": "A"}]}
    with pytest.raises(Denied, match="export switched off"):
        fetched("hyperkitty", url)


def test_it_reads_as_perceval_does(archive, site, perceval, tmp_path):
    site.routes[f"/list/{archive.name}/"] = "<html>The list</html>"
    archive.grow(18)
    window = ("--from-date", "2024-01-20", "--to-date", "2024-03-01")
    arguments = ("hyperkitty", archive.relayed_url, *window, "--mboxes-path", tmp_path / "boxes")
    theirs, ours = by_uuid(perceval(*arguments)), by_uuid(fetched(*arguments))
    for item in *theirs.values(), *ours.values():
        del item["data"]["Content-Type"]  # it has a new boundary each time
    assert len(theirs) == 10
    assert ours == theirs
