"""Whatever happens on a tracker, between polls or during them, a source ends up telling what a fresh read tells."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import pytest

from tests.support import gerrit, gitlab, launchpad
from tests.support.github.fixtures import hub, signed_in  # noqa: F401
from tests.support.phabricator import Phabricator
from tests.support.trackers.bugzilla import Bugzilla
from tests.support.trackers.confluence import Confluence
from tests.support.trackers.jira import Jira
from tidings.fetching import network, pacing
from tidings.jobs import batch
from tidings.model import Reply
from tidings.retrievers.gitlab import client as gitlab_client
from tidings.testing import Pipeline

PAGE = 3
SEEDS = 1
STEPS = 30


@dataclass
class Tracker:
    url: str
    type: str
    settings: dict
    add: Callable
    """Gives what `edit` and `delete` take."""
    edit: Callable
    delete: Callable | None = None


def on_a_forge(service, type, **settings):
    def add():
        service.grow(1)
        return max(service.tickets)

    return Tracker(service.url, type, settings, add, service.comment, service.remove)


def on_a_site(service, type, page_size, edit, delete):
    return Tracker(service.url, type, service.settings | {page_size: PAGE}, lambda: service.grow(1)[0], edit, delete)


@pytest.fixture(
    params=[
        *("github", "github discussions", "gitlab", "gerrit", "launchpad", "phabricator", "bugzilla"),
        *("jira", "jira cloud", "confluence", "confluence cloud"),
    ]
)
def tracker(request, site, monkeypatch):
    match request.param.split():
        case ["github"]:
            hub = request.getfixturevalue("hub")
            return Tracker(
                hub.address, "github", {"max_items": PAGE}, hub.repo.issue, hub.repo.comment, hub.repo.delete
            )
        case ["github", "discussions"]:
            hub, settings = request.getfixturevalue("hub"), request.getfixturevalue("signed_in") | {"max_items": PAGE}
            actions = hub.repo.discussion, hub.repo.post, lambda topic: hub.repo.discussions.pop(topic.number)
            return Tracker(f"{hub.address}/discussions", "github", settings, *actions)
        case ["gitlab"]:
            monkeypatch.setattr(gitlab_client, "PAGE_SIZE", PAGE)
            return on_a_forge(gitlab.GitLab(site), "gitlab", category="issue")
        case ["gerrit"]:
            return on_a_forge(gerrit.Gerrit(site), "gerrit", max_reviews=PAGE)
        case ["launchpad"]:
            service = launchpad.Launchpad(site)
            return on_a_forge(service, "launchpad", api_url=service.api, items_per_page=PAGE)
        case ["phabricator"]:
            service = Phabricator(site, PAGE)
            actions = lambda: service.grow(1), lambda task, text: service.change(task, "core:comment", comment=text)
            return Tracker(service.url, "phabricator", {"token": service.TOKEN}, *actions)
        case ["bugzilla"]:
            service = Bugzilla(site)
            return on_a_site(service, "bugzillarest", "max_bugs", service.comment, service.delete)
        case ["jira", *cloud]:
            service = Jira(site, bool(cloud))
            return on_a_site(service, "jira", "max_results", service.comment, service.delete)
        case ["confluence", *cloud]:
            service = Confluence(site, bool(cloud))
            actions = service.edit, lambda page: service.contents[page].update(status="trashed")
            return on_a_site(service, "confluence", "max_contents", *actions)


class Killed(BaseException):
    pass


class History:
    """Stands between a poll and the tracker, so that things can happen just before any request."""

    def __init__(self, tracker, seed):
        self.tracker, self.random, self.deletions = tracker, Random(seed), 0
        self.things = [tracker.add() for _ in range(2 * PAGE + 1)]
        self._send, self._one_at_a_time, self._plan = network.send, threading.Lock(), []

    def change(self):
        luck = self.random.random()
        if luck < 0.25:
            self.things.append(self.tracker.add())
        elif luck < 0.4 and self.tracker.delete and self.deletions < 2:  # more at once would be taken for hidden
            self.deletions += 1
            self.tracker.delete(self.things.pop(self.random.randrange(len(self.things))))
        else:
            self.tracker.edit(self.random.choice(self.things), f"Text {luck}")

    def poll(self, store):
        self._plan = self.random.choices(["quiet", "change", "limit", "kill"], [12, 4, 1, 1], k=12)
        try:
            outcome = store.poll(full=self.random.random() < 0.1)
            assert outcome.status != "failed", outcome.message
        except Killed:
            pass
        self._plan = []
        pacing.host.cache_clear()

    def send(self, method, url, *rest):
        with self._one_at_a_time:
            match self._plan and self._plan.pop():
                case "change":
                    self.change()
                case "limit":
                    return Reply(url, 429, {"retry-after": "3600"}, b"")
                case "kill":
                    raise Killed
            return self._send(method, url, *rest)


def told(store):
    """A fresh read cannot know of a wiki's deletions."""
    events = (event for event in store.events() if event.type != "WIKI_DELETE")
    return {(event.id, event.type, event.title, event.time, event.content) for event in events}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_history_ends_as_one_fresh_read(tracker, seed, store, tmp_path, monkeypatch):
    history = History(tracker, f"{tracker.type} {seed}")
    monkeypatch.setattr(network, "send", history.send)
    monkeypatch.setattr(batch, "WORTH_A_COMMIT", 1)  # a kill may then follow any checkpoint
    settings = {name: str(value) for name, value in tracker.settings.items()}
    store.add(tracker.url, tracker.type, "tracker", **settings)
    for _ in range(STEPS):
        history.poll(store) if history.random.random() < 0.3 else history.change()
    with Pipeline(tmp_path / "fresh") as fresh:
        fresh.add(tracker.url, tracker.type, "tracker", **settings)
        fresh.sync()
        expected = told(fresh)
    for _ in range(2):  # the first may only finish a pass that was cut short
        store.sync()
    assert expected <= told(store)
    store.sync(full=True)
    assert told(store) == expected
