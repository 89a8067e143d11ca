import json

import pytest

from tests.support.comparing import by_uuid, fetched
from tests.support.jenkins import ACCOUNT, Jenkins
from tests.support.servers import shared_data
from tidings.errors import Denied, SourceError
from tidings.testing import Conformance, Subject


class TestJenkins(Conformance):
    @pytest.fixture
    def subject(self, site):
        server = Jenkins(site)
        return Subject("jenkins", server.url, server.grow, ACCOUNT, large=40, window=8)


@pytest.fixture
def server(site, store):
    server = Jenkins(site)
    store.add(server.url, "jenkins")
    return server


def titles(store):
    return [event.title for event in store.events()]


def test_a_build_becomes_an_event(server, store):
    commit = {"commitId": "5f38edb9a96df7d5", "msg": "Fix it", "author": {"fullName": "Omar Sato"}}
    server.build("libs", "feature%2Fx", result="FAILURE", changeSets=[{"items": [commit]}])
    store.sync()
    (event,) = store.events()
    assert (event.type, event.title) == ("BUILD_FINISHED", "libs/feature%2Fx #1 failed")
    assert event.content == "Result: FAILURE\nStarted by user Ines Vale\n5f38edb9a9 Fix it"
    assert (event.time, event.link) == ("2023-11-14T22:13:25Z", f"{server.url}/job/libs/job/feature%252Fx/1/")
    assert (event.author.name, event.participants[0].name) == ("Ines Vale", "Omar Sato")


def test_an_unchanged_server_costs_one_request(server, store, site):
    server.grow(30)
    store.sync()
    site.requests.clear()
    assert (store.sync().read, len(site.requests)) == (0, 1)


def test_a_running_build_is_read_until_it_ends(server, store):
    server.build("app")
    slow = server.build("app", building=True, result="SUCCESS")
    server.build("app")
    store.sync()
    store.sync()
    assert titles(store) == ["app #1 passed", "app #3 passed"]
    slow |= {"building": False, "result": "ABORTED"}
    assert store.sync().stored == 1
    assert "app #2 was aborted" in titles(store)
    assert store.sync().read == 0


def test_more_than_a_hundred_builds_are_all_read(server, store):
    for _ in range(2):
        for _ in range(210):
            server.build("app")
        assert store.sync().stored == 210
    assert store.sync(full=True).stored == 0


def test_deep_folders_and_jobs_that_are_made_anew(server, store):
    server.build(*"abcdefghij")
    server.build("app")
    server.build("app")
    store.sync()
    server.jobs["app",] = []
    server.build("app", result="UNSTABLE")
    store.sync()
    assert titles(store) == ["a/b/c/d/e/f/g/h/i/j #1 passed", "app #1 passed", "app #2 passed", "app #1 is unstable"]


@pytest.mark.parametrize("builds", [2, 4])
def test_a_job_that_is_made_anew_and_catches_up_with_its_old_numbers_loses_no_build(server, store, builds):
    for count in 2, builds:
        server.jobs["app",] = []
        for _ in range(count):
            server.build("app")
        assert store.sync().stored == count
    del server.jobs["app",][-1]
    assert store.sync().read == 0


@pytest.mark.parametrize("answer", [(500, {}, ""), "{not json"], ids=["error", "garbage"])
def test_a_broken_job_costs_no_other_and_is_read_later(server, store, site, answer):
    server.build("app")
    server.build("broken")
    site.routes["/ci/job/broken/api/json"] = answer
    counts = store.sync()
    assert (counts.stored, counts.set_aside) == (1, 1)
    del site.routes["/ci/job/broken/api/json"]
    assert store.sync().stored == 1


@pytest.mark.parametrize(("page", "builds"), [("/", 2), ("/job/libs/", 1), ("/job/app/1/console", 1)])
def test_pasted_addresses_are_recognised(site, store, page, builds):
    server = Jenkins(site)
    server.build("app")
    server.build("libs", "core")
    store.add(server.url + page)
    assert store.sync().stored == builds


def test_refusals_name_their_cause(server, site):
    with pytest.raises(Denied, match="check the credentials"):
        fetched("jenkins", server.url, "--user", "ines", "-t", "revoked-t0ken")
    site.routes["*"] = (200, {"Content-Type": "text/html"}, "<html>Sign in</html>")
    with pytest.raises(SourceError, match="perhaps to sign in"):
        fetched("jenkins", server.url)


def test_recorded_builds_read_as_in_perceval(server, store, perceval):
    for path, name in (("apex",), "job_builds"), (("docs", "main"), "workflow_job_builds"):
        server.jobs[path] = json.loads(shared_data(f"recorded/jenkins/jenkins_{name}.json").read_text())["builds"]
    server.build("unwanted")
    flags = ("--blacklist-ids", "unwanted", "--blacklist-builds", "apex:107", "--detail-depth", 1, "--sleep-time", 1)
    theirs = by_uuid(perceval("jenkins", server.url, *flags))
    assert len(theirs) > 31
    assert by_uuid(fetched("jenkins", server.url, *flags)) == theirs
    assert store.sync().events == len(theirs) + 2
