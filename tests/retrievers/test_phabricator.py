import json
import time
from itertools import repeat

import pytest

from tests.support.comparing import by_uuid, fetched
from tests.support.phabricator import Phabricator
from tests.support.servers import shared_data
from tidings.errors import Denied, SourceError
from tidings.retrievers.phabricator import backend
from tidings.testing import Conformance, Subject


class TestPhabricator(Conformance):
    @pytest.fixture
    def subject(self, site):
        server = Phabricator(site, page_size=10)
        return Subject("phabricator", server.url, server.grow, {"token": server.TOKEN}, large=40, window=4)


@pytest.fixture
def server(site, store):
    server = Phabricator(site, page_size=3)
    store.add(server.url, "phabricator", token=server.TOKEN)
    return server


def test_a_tasks_history_gives_its_events(server, store):
    server.deleted_users.add("PHID-USER-gone")
    number = server.grow(1)
    server.change(number, "core:comment", comment="Me too.", author="PHID-USER-gone")
    server.change(number, "reassign", None, "PHID-USER-omar", author="PHID-APPS-Herald")
    server.change(number, "core:subscribers", [], ["PHID-USER-omar"])
    server.change(number, "status", "open", "resolved")
    server.change(number, "status", "resolved", "open")
    store.sync()
    events = store.events()
    assert [(event.type, event.content, event.author and event.author.name) for event in events] == [
        ("ISSUE_OPENED", "It breaks.", "Ines Vale"),
        ("ISSUE_COMMENT", "Me too.", None),
        ("ISSUE_CHANGED", "assignee: nobody → omar", "Herald"),
        ("ISSUE_CLOSED", "status: open → resolved", "Ines Vale"),
        ("ISSUE_REOPENED", "status: resolved → open", "Ines Vale"),
    ]
    assert (events[1].link, events[1].artifacts[0].name) == (f"{server.url}/T1#2", "T1")


def test_an_unchanged_server_costs_one_request(server, store, site):
    server.grow(7)
    store.sync()
    site.requests.clear()
    assert (store.sync().read, len(site.requests)) == (0, 1)


def test_an_edit_of_the_cursors_task_hides_no_other(server, store, site):
    server.grow(7)
    answer = site.routes["*"]

    def edit_once(request):
        if len(site.requests) == 2:
            server.change(3, "core:comment", comment="Meanwhile")
        return answer(request)

    site.routes["*"] = edit_once
    store.sync()
    assert len(store.events()) == 8


def test_many_changes_within_one_second_are_all_read(server, store, monkeypatch):
    monkeypatch.setattr(backend, "_SETTLING_SECONDS", 600)
    server.clock = repeat(int(time.time()))
    server.grow(7)
    assert store.sync().stored == 7
    server.change(2, "core:comment", comment="In the same second")
    assert store.sync().stored == 1


def test_an_odd_task_costs_no_other(server, store):
    server.grow(2)
    del server.tasks[1]["fields"]["dateCreated"]
    counts = store.sync()
    assert (counts.events, counts.set_aside) == (1, 1)


def test_a_tasks_page_is_recognised(site, store):
    server = Phabricator(site)
    server.grow(2)
    store.add(f"{server.url}/T1", token=server.TOKEN)
    assert store.sync().stored == 2


def test_errors_inside_a_good_reply_name_their_cause(server, site):
    with pytest.raises(Denied, match="check the token"):
        fetched("phabricator", server.url, "-t", "api-revoked")
    site.routes["*"] = shared_data("recorded/phabricator/phabricator_error.json").read_bytes()
    with pytest.raises(SourceError, match="ERR-CONDUIT-CORE"):
        fetched("phabricator", server.url, "-t", server.TOKEN)


def test_recorded_tasks_read_as_in_perceval(server, store, perceval):
    def recorded(name):
        return json.loads(shared_data(f"recorded/phabricator/phabricator_{name}.json").read_text())["result"]

    server.tasks = {task["id"]: task for name in ("tasks", "tasks_next") for task in recorded(name)["data"]}
    server.transactions = recorded("transactions") | recorded("transactions_next")
    flags = ("-t", server.TOKEN, "--blacklist-ids", 73, "--max-retries", 1)
    theirs = by_uuid(perceval("phabricator", server.url, *flags))
    assert len(theirs) == 3
    assert by_uuid(fetched("phabricator", server.url, *flags)) == theirs
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (4, 0)


def test_a_task_whose_history_fails_costs_no_other_and_is_read_once_it_does_not(site, store):
    service = Phabricator(site)
    service.grow(3)
    store.add(service.url, "phabricator", token=service.TOKEN)
    history = service.transactions.pop("2")
    usual = site.routes["*"]

    def answer(request):
        try:
            return usual(request)
        except KeyError:
            return 500, {}, ""

    site.routes["*"] = answer
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (2, 1)
    service.transactions["2"] = history
    assert store.sync().stored == 1
