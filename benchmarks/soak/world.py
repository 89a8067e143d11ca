"""Sources that keep changing, on servers that now and then misbehave."""

import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from tests.support.feeds import LiveFeed, entry
from tests.support.git_http import git_over_http
from tests.support.gitlab import TOKEN, GitLab
from tests.support.repository import Repository
from tests.support.site import Request, Site

FEEDS = 6
EVERY = "2s"
TIMEOUT = 3

_TROUBLES = {
    "stall": None,
    "dropped connection": None,
    "500": (500, {}, "Oops"),
    "503": (503, {"Retry-After": 1}, ""),
    "429": (429, {"Retry-After": 7}, ""),
    "404": (404, {}, ""),
    "sign-in page": (200, {"Content-Type": "text/html"}, "<html><body><form>Sign in</form></body></html>"),
    "reply cut short": (200, {"Content-Length": 5000}, "["),
}


class MoodySite(Site):
    def __init__(self) -> None:
        super().__init__()
        self.requests = deque(maxlen=1)
        self._trouble, self._until = "", 0.0

    def open(self) -> None:
        """Put the moods in front of the routes that it has by now."""
        self.routes = {path: partial(self._answer, usual) for path, usual in self.routes.items()}

    def misbehave(self, trouble: str, seconds: float) -> None:
        self._trouble, self._until = trouble, time.monotonic() + seconds

    def _answer(self, usual: object, request: Request) -> object:
        if (left := self._until - time.monotonic()) <= 0:
            return usual
        if self._trouble == "stall":
            self.closing.wait(left)
        return _TROUBLES[self._trouble]


class World:
    """Two repositories, a mailbox, some feeds and a tracker."""

    def __init__(self, folder: Path, random: Random, tally: Counter[str]) -> None:
        self._random, self._tally = random, tally
        self._repositories = [Repository(folder / name) for name in ("local", "remote")]
        self._mailbox, self._mails = folder / "list.mbox", 0
        self._sites = git_site, feed_site, tracker_site = MoodySite(), MoodySite(), MoodySite()
        self._feeds = [LiveFeed(feed_site, f"/{number}.xml") for number in range(FEEDS)]
        self._tracker = GitLab(tracker_site)
        git_site.routes["*"] = partial(git_over_http, folder)
        for site in self._sites:
            site.open()

        for repository in self._repositories:
            repository.grow(300)
        for feed in self._feeds:
            feed.grow(5)
        self._mail(600)
        self._tracker.grow(25)

        remote = {"timeout": TIMEOUT}
        self.sources = {
            "local": {"type": "git", "url": str(self._repositories[0])},
            "remote": {"type": "git", "url": f"{git_site.url}/remote/.git", **remote},
            "list": {"type": "mbox", "url": str(self._mailbox)},
            "tracker": {"type": "gitlab", "url": self._tracker.url, "category": "issue", "token": TOKEN, **remote},
            **{f"feed-{number}": {"type": "rss", "url": feed.url, **remote} for number, feed in enumerate(self._feeds)},
        }

    def config(self) -> str:
        tables = ({"name": name, "every": EVERY} | table for name, table in self.sources.items())
        return "".join("[[source]]\n" + "".join(f"{key} = {each[key]!r}\n" for key in each) for each in tables)

    def change(self) -> None:
        random = self._random
        repository, feed = random.choice(self._repositories), random.choice(self._feeds)
        ticket = random.choice(list(self._tracker.tickets))
        changes: dict[tuple[str, float], Callable[[], object]] = {
            ("pushes", 4): lambda: repository.grow(random.randint(1, 3)),
            ("force pushes", 1): lambda: self._force_push(repository),
            ("mail deliveries", 4): lambda: self._mail(random.randint(1, 3)),
            ("floods of mail", 0.02): lambda: self._mail(600),
            ("new feed entries", 3): lambda: feed.grow(1),
            ("edited feed entries", 2): lambda: self._edit(feed),
            ("new issues", 0.5): lambda: self._tracker.grow(1),
            ("comments", 2): lambda: self._tracker.comment(ticket, f"Seen again in {random.getrandbits(32):x}"),
        }
        (chosen,) = random.choices(list(changes), [weight for _, weight in changes])
        changes[chosen]()
        self._tally[chosen[0]] += 1

    def make_trouble(self) -> None:
        trouble = self._random.choice(list(_TROUBLES))
        self._random.choice(self._sites).misbehave(trouble, self._random.uniform(1, 4 * TIMEOUT))
        self._tally[f"spells of {trouble}"] += 1

    def calm_down(self) -> None:
        for site in self._sites:
            site.misbehave("", 0)

    def close(self) -> None:
        for site in self._sites:
            site.close()

    def _force_push(self, repository: Repository) -> None:
        repository.git("update-ref", "refs/heads/main", f"main~{self._random.randint(1, 4)}")
        repository.grow(self._random.randint(1, 4))

    def _edit(self, feed: LiveFeed) -> None:
        place = self._random.randrange(len(feed.entries))
        first_title = f"post-{len(feed.entries) - 1 - place}"
        text = f"<description>Revision {self._random.getrandbits(64):x}</description>"
        feed.entries[place] = entry(first_title, more=text)

    def _mail(self, count: int) -> None:
        with self._mailbox.open("a") as mailbox:  # a flood is written piece by piece, and may be read half-way
            for number in range(self._mails, self._mails + count):
                mailbox.write(
                    f"From dev@example.org Tue Jan  2 10:00:00 2024\n"
                    f"From: Dev {number % 9} <dev{number % 9}@example.org>\n"
                    f"Message-ID: <{number}@example.org>\nDate: Tue, 02 Jan 2024 10:00:00 +0000\n"
                    f"Subject: About {number}\n\nSome words on {number}.\n\n"
                )
        self._mails += count
