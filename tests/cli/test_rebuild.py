"""A plug-in's author changes it, breaks it and fixes it."""

import json

import pytest

from tests.support.command import eventually
from tests.support.paged import Service

PLUG_IN = """
from typing import Annotated

from tidings.fetching import Backend, WebOptions, about
from tidings.fetching.client import Client
from tidings.model import Checkpoint, Event


class PostsOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The service's URL")]


class LastPost(Checkpoint, frozen=True):
    id: int


class Posts(Backend[PostsOptions, LastPost]):
    categories = ("post",)
    events_version = {events_version}

    def poll(self, checkpoint):
        client = Client(self.origin, self.options, self.context)
        posts = client.json(client.get(f"/posts?after={{checkpoint.id if checkpoint else 0}}&size=100"))
        yield from self.items(posts)
        if posts:
            yield LastPost(posts[-1]["id"])

    def events(self, item, previous):
        yield Event(type="POST", title={title}, time=item["updated_on"])

    @staticmethod
    def metadata_id(data):
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data):
        return {time}
"""


@pytest.fixture
def service(site):
    return Service(site)


@pytest.fixture
def install_plug_in(tmp_path, monkeypatch, tidings, site, service):
    """Install the plug-in and add a source with three posts. Return a function that replaces the plug-in's code."""
    metadata_directory = tmp_path / "plug-in" / "posts-1.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: posts\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[tidings.retrievers]\nposts = posts:Posts\n")
    monkeypatch.setenv("PYTHONPATH", str(metadata_directory.parent), prepend=":")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def install(title="'Post ' + item.key", time="data['time']", events_version=1):
        code = PLUG_IN.format(title=title, time=time, events_version=events_version)
        (metadata_directory.parent / "posts.py").write_text(code)

    install()
    service.grow(3)
    tidings("add", site.url, "--type", "posts", "--name", "posts")
    return install


def get_titles(tidings):
    return [event["title"] for event in tidings.events()]


def test_rebuild_applies_a_change_offline(install_plug_in, tidings, site):
    tidings("sync")
    request_count = len(site.requests)
    assert "posts: no event changed" in tidings("rebuild").stderr
    install_plug_in(title="'Post 1' if item.key == '1' else 'Other'")
    assert "posts: 2 events stored" in tidings("rebuild", "posts").stderr
    assert [(event["position"], event["title"]) for event in tidings.events()] == [
        (1, "Post 1"),
        (4, "Other"),
        (5, "Other"),
    ]
    assert len(site.requests) == request_count
    assert "no source named 'post'" in tidings.fails("rebuild", "post", status=2)


def test_sync_and_server_update_a_removed_source(install_plug_in, tidings):
    tidings("sync")
    tidings("remove", "posts")
    install_plug_in(title="'Second'", events_version=2)
    tidings("sync")
    assert get_titles(tidings) == ["Second"] * 3
    install_plug_in(title="'Third'", events_version=3)
    with tidings.up():
        eventually(lambda: get_titles(tidings) == ["Third"] * 3)


@pytest.mark.parametrize("bug", [{"title": "'Post ' + 1"}, {"time": "data['time'] + ''"}])
def test_bug_fails_sync_and_doctor_until_it_is_fixed(install_plug_in, tidings, bug):
    install_plug_in(**bug)
    for _ in range(2):
        assert "3 records raised an error" in tidings("sync", status=1).stderr
    assert "FAIL  source posts" in tidings("doctor", status=1).stdout
    install_plug_in()
    tidings("sync")
    assert "source posts: ok\n" in tidings("doctor").stdout
    assert get_titles(tidings) == ["Post 1", "Post 2", "Post 3"]


def test_bug_fails_rebuild_and_doctor(install_plug_in, tidings):
    tidings("sync")
    install_plug_in(title="undefined_name")
    assert "NameError" in tidings.fails("rebuild")
    assert "NameError" in tidings("doctor", status=1).stdout


def test_set_aside_record_is_read_after_the_plug_in_changes(install_plug_in, tidings):
    install_plug_in(time="data['time'] if data['id'] != 2 else data['typo']")
    tidings("sync")
    assert get_titles(tidings) == ["Post 1", "Post 3"]
    install_plug_in()
    tidings("sync")
    assert get_titles(tidings) == ["Post 1", "Post 2", "Post 3"]
    assert json.loads(tidings("sources", "--format", "jsonl").stdout)["set_aside"] == 0


def test_record_that_an_outdated_server_set_aside_is_read_after_its_restart(install_plug_in, tidings, site, service):
    install_plug_in(time="data['time'] if data['id'] != 4 else data['typo']")
    tidings("add", site.url, "--type", "posts", "--every", "1s")
    with tidings.up():
        eventually(lambda: len(get_titles(tidings)) == 3)
        install_plug_in()
        service.grow(2)
        eventually(lambda: len(get_titles(tidings)) == 4)
    tidings("sync")
    assert len(get_titles(tidings)) == 5


def test_fix_in_an_imported_module_counts_as_an_upgrade(install_plug_in, tidings, tmp_path):
    module_path, helper_path = tmp_path / "plug-in" / "posts.py", tmp_path / "plug-in" / "helper.py"
    install_plug_in(time="get_time(data)")
    module_path.write_text("from helper import get_time\n" + module_path.read_text())
    for key in "typo", "time":
        helper_path.write_text(f"def get_time(data): return data['time' if data['id'] != 2 else {key!r}]")
        tidings("sync")
    assert get_titles(tidings) == ["Post 1", "Post 2", "Post 3"]
