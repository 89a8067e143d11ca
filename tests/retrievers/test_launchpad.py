import json
import os
import re
import subprocess

import pytest

from tests.support import launchpad as standin
from tests.support.servers import PEERS, require, shared_data
from tidings.retrievers.launchpad import Launchpad


@pytest.fixture
def service(site, store):
    service = standin.Launchpad(site)
    store.add(service.url, api_url=service.api)
    return service


def test_fetch_gives_what_perceval_gives(service, tidings, tmp_path):
    require(PEERS / "perceval", "Perceval", "peers")
    service.grow(5, comments=3)
    service.delete_user(2)
    service.tickets[3]["bug_tasks"][0]["assignee_link"] = f"{service.api}/~omar"
    flags = ("app", "--items-per-page", "2", "--sleep-time", "1")
    command, environment = standin.perceval_command(service.api, *flags), os.environ | {"HOME": str(tmp_path)}
    theirs = map(json.loads, subprocess.check_output(command, env=environment).splitlines())
    ours = tidings.lines("fetch", "launchpad", *flags, "--api-url", service.api, "--json-line")
    unlike = {"timestamp": None, "perceval_version": None}
    assert [item | unlike for item in ours] == [item | unlike for item in theirs]
    assert len(ours) == 5


def test_recorded_replies(site, store):
    recorded = shared_data("recorded/launchpad")

    def load(name):
        path = recorded / f"launchpad_{name}"
        return json.loads(path.read_text()) if path.exists() else {"entries": []}

    def answer(request):
        if match := re.search(r"bugs/(\d)(?:/(\w+))?$", request.path):
            nested = {"messages": "_comments", "activity": "_activities", "attachments": "_attachments", None: ""}
            return load(f"issue_{match[1]}{nested[match[2]]}")
        if "~" in request.path:
            return load("user_1")
        return {"entries": [task for page in (1, 2, 3) for task in load(f"issues_page_{page}")["entries"]]}

    site.routes["*"] = answer
    store.add("https://bugs.launchpad.net/mydistribution/+source/mypackage", api_url=f"{site.url}/1.0")
    assert store.sync().set_aside == 0
    by_id = {item["data"]["bug_data"]["id"]: item["data"] for item in store.items()}
    assert by_id == {number: load(f"issue_{number}_expected") for number in (1, 2, 3)}
    assert sum(event.type == "ISSUE_OPENED" for event in store.events()) == 3


def test_events(service, store):
    service.grow(1, comments=0)
    service.add_comment(1, "Me too", service.now(), "omar")
    for old, new in ("New", "Triaged"), ("Triaged", "Fix Released"), ("Fix Released", "New"):
        service.change(1, "app: status", old, new, service.now())
    store.sync()
    assert [(event.type, event.author.name, event.content) for event in store.events()] == [
        ("ISSUE_OPENED", "Ines", "What is wrong"),
        ("ISSUE_COMMENT", "Omar", "Me too"),
        ("ISSUE_CHANGED", "Omar", "app: status: New → Triaged"),
        ("ISSUE_CLOSED", "Omar", "app: status: Triaged → Fix Released"),
        ("ISSUE_REOPENED", "Omar", "app: status: Fix Released → New"),
    ]


def test_a_bug_with_two_tasks_is_one_item(service, store):
    service.grow(1)
    tasks = service.tickets[1]["bug_tasks"]
    tasks.append(tasks[0] | {"self_link": f"{service.api}/app/2.0/+bug/1", "status": "Triaged"})
    assert (store.sync().stored, store.sync(full=True).stored, len(store.events())) == (1, 0, 2)


def test_a_bug_changed_between_the_listing_and_its_reading_makes_no_other_be_skipped(service, store):
    service.grow(80, comments=0)
    pending = [2]
    service.meddle = lambda request: request.path.endswith("bugs/2") and pending and service.comment(pending.pop(), "!")
    store.sync()
    assert len(store.items()) == 80


def test_a_bug_made_private_is_not_withdrawn(service, store):
    service.grow(2)
    store.sync()
    del service.tickets[1]
    assert store.sync(full=True).withdrawn == 0


def test_a_server_that_knows_fewer_statuses(service, store):
    service.grow(2)
    service.statuses -= {"Deferred"}
    assert store.sync().stored == 2


@pytest.mark.parametrize(
    ("url", "package"),
    [
        ("https://launchpad.net/ubuntu", None),
        ("https://bugs.launchpad.net/Ubuntu/+bugs?orderby=-id", None),
        ("https://bugs.launchpad.net/ubuntu/+source/gtk+3.0/+bug/12", "gtk+3.0"),
    ],
)
def test_addresses(url, package):
    assert Launchpad.options_for(url) == {"distribution": "ubuntu", "package": package}


@pytest.mark.parametrize(
    "url", ["https://git.launchpad.net/app", "https://launchpad.net/~ines", "https://launchpad.net/bugs/1"]
)
def test_other_addresses(url):
    assert not Launchpad.claims(url)
