import pytest

from tests.support.trackers.redmine import KEY, running_redmine
from tests.support.trackers.suites import TrackerSuite, same_as_perceval, step_in, told
from tidings.retrievers.redmine import Redmine
from tidings.testing import Subject
from tidings.testing.conformance import _recorded_bodies
from tidings.times import iso


@pytest.fixture(scope="module")
def service():
    with running_redmine() as tracker:
        yield tracker


class TestRedmine(TrackerSuite):
    listing = r"/issues\.json"
    details = r"/issues/{}\.json"

    @pytest.fixture
    def subject(self, service):
        settings = {"token": KEY, "max_issues": "5"}
        return Subject("redmine", service.new_project(), service.grow, settings, large=7, window=8)

    def test_events_tell_an_issues_story(self, service, source):
        service.new_user("ines")
        number = service.open("Crash", "ines", description="On start\nAlways")
        service.comment(number, "Me too")
        service.update(number, description="On start\nSometimes")
        service.update(number, status_id=5, notes="Fixed")
        service.update(number, status_id=2, priority_id=3)
        source.sync()
        assert [each[1:] for each in sorted(told(source, "time", "type", "content"))] == [
            ("ISSUE_OPENED", "On start\r\nSometimes"),
            ("ISSUE_COMMENT", "Me too"),
            ("ISSUE_CHANGED", "description:\n@@ -1,2 +1,2 @@\n On start\n-Always\n+Sometimes"),
            ("ISSUE_CLOSED", "status: New → Closed"),
            ("ISSUE_COMMENT", "Fixed"),
            ("ISSUE_REOPENED", "status: Closed → In Progress\npriority: no. 2 → no. 3"),
        ]
        opened = source.events()[0]
        assert (opened.author.name, opened.author.email) == ("Ines Test", "ines@example.org")
        assert (opened.link, opened.artifacts[0].name) == (f"{service.url}/issues/{number}", f"#{number}")

    def test_a_full_pass_finds_a_deleted_user_and_an_issue_that_moved_away(self, service, source):
        user = service.new_user("leaver")
        service.open("Orphan", "leaver")
        moved = service.open("Moved")
        source.sync()
        service.send("DELETE", f"users/{user}")
        service.new_project()
        service.update(moved, project_id=service.send("GET", f"projects/{service.project}")["project"]["id"])
        source.sync(full=True)
        assert told(source, "title", "author") == [("Orphan", None)]


def test_access_that_is_lost_midway_fails_the_poll_and_loses_nothing(service, store):
    store.add(service.new_project(), "redmine")
    service.grow(2)
    step_in(
        service.front, r"/issues/\d+", 1, lambda: service.front.routes.update({"*": (401, {}, "")}) or (401, {}, "")
    )
    assert store.poll().status == "failed"
    service.front.routes["*"] = service.front.forward
    store.sync()
    assert len(store.events()) == 2


def test_an_issue_that_became_private_is_kept(service, store):
    store.add(service.new_project())
    number = service.open("Open at first")
    store.sync()
    service.update(number, is_private=True)
    assert store.sync(full=True).withdrawn == 0


def test_a_private_project_needs_credentials_and_a_missing_one_is_named(service, tidings):
    service.new_project(public=False)
    assert "may need a token" in tidings.fails("fetch", "redmine", service.url, "--project", service.project)
    assert "404" in tidings.fails("fetch", "redmine", service.url, "--project", "nope")


def test_other_users_keys_reach_neither_items_nor_the_raw_cache(service, tmp_path):
    service.new_project()
    key = service.send("GET", f"users/{service.new_user('pia')}")["user"]["api_key"]
    service.open("Crash", "pia")
    backend = Redmine(service.url, token=KEY, project=service.project, archive_path=tmp_path / "cache")
    (item,) = backend.fetch()
    assert item.data["author_data"]["login"] == "pia"
    assert key not in repr([item, *backend.fetch_from_cache()])
    (recording,) = (tmp_path / "cache").rglob("*.gz")
    assert not [body for body in _recorded_bodies(recording) if key.encode() in body]


def test_items_equal_percevals(service, perceval, tidings):
    service.new_project()
    start = iso(service.time + 1)
    for number in service.grow(3):
        service.update(number, notes="Done", status_id=5)
    member = service.new_user("omar")
    service.send("POST", f"projects/{service.project}/memberships", membership={"user_id": member, "role_ids": [3]})
    service.open("Assigned", assigned_to_id=member)
    arguments = ["redmine", service.url, "--from-date", start, "--max-issues", 3]
    same_as_perceval(perceval(*arguments), tidings.lines("fetch", *arguments, "--json-line"))
