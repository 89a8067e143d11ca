"""Any sequence of additions, edits, polls and interruptions ends equal to one fresh read."""

import re
from contextlib import suppress
from itertools import count
from random import Random

import msgspec
import pytest

from tests.support.feeds import LiveFeed, entry
from tests.support.gitlab import TOKEN, GitLab
from tidings.errors import Interrupted, RetryAt, SourceError, StoreError
from tidings.jobs import batch
from tidings.model import Filter
from tidings.store import events, memory
from tidings.testing import Pipeline


class Killed(BaseException):
    pass


# Between two steps of a poll, and in the middle of a batch's transaction.
INTERRUPTIONS = [
    *((batch.Batch, "add", error) for error in (Killed(), Interrupted(), SourceError("Gone"), RetryAt(0, "Later"))),
    *((memory, "put", error) for error in (Killed(), StoreError("The disk is full"))),
]


def repository_changes(random, repo, site, folder):
    def rewrite():
        repo.git("update-ref", "refs/heads/main", f"main~{random.randint(1, 3)}")
        repo.grow(random.randint(3, 5))

    repo.grow(5)
    return (repo, "git", {}), [lambda: repo.grow(random.randint(1, 9)), rewrite]


def mailbox_changes(random, repo, site, folder):
    path, numbers = folder / "list.mbox", count()

    def deliver():
        with path.open("a") as mailbox:
            for number in (next(numbers) for _ in range(random.randint(1, 9))):
                mailbox.write(f"From a@example.org Tue Jan  2 10:00:00 2024\nFrom: dev{number % 3}@example.org\n")
                mailbox.write(f"Message-ID: <{number}@example.org>\nSubject: About {number}\n\nText.\n\n")

    def reorder():
        mails = re.split("(?m)^(?=From )", path.read_text())
        path.write_text("".join(random.sample(mails, len(mails))))

    deliver()
    return (path, "mbox", {}), [deliver, reorder]


def feed_changes(random, repo, site, folder):
    feed = LiveFeed(site)

    def edit():
        place = random.randrange(len(feed.entries))
        text = f"<description>Revision {random.random()}</description>"
        feed.entries[place] = entry(f"post-{len(feed.entries) - 1 - place}", more=text)

    feed.grow(2)
    return (feed.url, "rss", {}), [lambda: feed.grow(random.randint(1, 6)), edit]


def tracker_changes(random, repo, site, folder):
    tracker = GitLab(site)
    tracker.grow(3)

    def any_issue():
        return random.choice(list(tracker.tickets))

    return (tracker.url, "gitlab", {"category": "issue", "token": TOKEN}), [
        lambda: tracker.grow(random.randint(1, 3)),
        lambda: tracker.comment(any_issue(), f"Seen in {random.random()}"),
        lambda: tracker.set_state(any_issue(), "closed"),
    ]


def poll_until(store, interruption, calls, full):
    owner, name, error = interruption
    usual, made = getattr(owner, name), count()

    def failing(*arguments):
        if next(made) == calls:
            raise error
        return usual(*arguments)

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        patch.setattr(owner, name, failing)
        store.poll(full=full)


def comparable(some):
    return {
        event.id: msgspec.structs.replace(
            event,
            position=0,
            author=event.author and (event.author.name, event.author.email),
            participants=[(each.name, each.email) for each in event.participants],
        )
        for event in some
        if not event.withdrawn
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("make", [repository_changes, mailbox_changes, feed_changes, tracker_changes])
def test_any_history_ends_like_one_fresh_read(make, seed, store, repo, site, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "MAX_ITEMS", 3)
    random, heard, after = Random(seed), {}, 0
    (url, kind, settings), changes = make(random, repo, site, tmp_path)
    store.add(url, kind, "subject", **settings)

    def follow():
        nonlocal after
        with store.reading() as db:
            page = events.following(db, Filter(), after, 1000)
        heard.update((event.id, event) for event in page.events)
        after = page.next

    for _ in range(16):
        if random.random() < 0.5:
            random.choice(changes)()
        else:
            poll_until(store, random.choice(INTERRUPTIONS), random.randrange(6), full=random.random() < 0.15)
            follow()
    store.sync()
    follow()

    with Pipeline(tmp_path / "fresh") as fresh:
        fresh.add(url, kind, "subject", **settings)
        fresh.sync()
        assert comparable(store.events()) == comparable(fresh.events()) == comparable(heard.values())
    head = store.head()
    assert store.sync(full=True).stored == 0
    assert store.head() == head
