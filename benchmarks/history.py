"""A made-up organisation's ten years, for the benchmark of serving. A few people, files and words are very common.

It grows by divisions, each with ten projects of three sources. They share file names, words and most of their people.
"""

import math
import random
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle

from tidings import people
from tidings.jobs.batch import Batch
from tidings.model import Artifact, Counts, Event, Identity, Item, Outcome, Source
from tidings.retrievers.tickets import Ticket
from tidings.store import Store, leases, sources

END = 1_735_689_600  # 2025
YEAR = 365 * 86400
SHARES = 40, 20, 12, 8, 6, 5, 4, 3, 1.9, 0.1  # of a division's events, by project
LARGEST_DIVISION = 1_000_000
BOT = Identity("git", "renovate[bot]", "bot@example.org")

_LONGEST_TEXT = 80  # words


class Writer:
    """Stores each event as an item of its own, as a poll would."""

    def __init__(self, store: Store, name: str, project: str | None = None) -> None:
        self._store, self._name = store, name
        with store.writing() as db:
            sources.save(db, Source(name=name, type="git", url=f"/{name}", project=project, every=10 * YEAR), "", {})

    keeps_earlier_events = False

    def stable(self, item: Item) -> object:
        return item.key

    def events(self, item: Item, previous: Item | None) -> list[Event]:
        return [self._pending.pop(item.key)]

    def write(self, events: Iterator[Event]) -> None:
        with self._store.writing() as db:
            lease = leases.claim(db, self._name, "benchmark")
        batch, self._pending = Batch(self._store, lease, self, None, Counts(), None), {}
        for event in events:
            self._pending[event.key] = event
            batch.add(Item({"uuid": event.key, "category": "commit", "data": {}}, event.key, {}))
        batch.commit((Outcome("finished", Counts()), 10 * YEAR))


def grow(store: Store, size: int) -> int:
    """Add divisions until the store has about this many events, and say how many were written."""
    with store.reading() as db:
        made = [each for each in sources.statuses(db) if each.source.project]
    number = math.ceil(len({each.source.project for each in made}) / len(SHARES))
    missing, written = size - sum(each.events for each in made), 0
    while missing - written > size // 100:
        written += Division(number, min(missing - written, LARGEST_DIVISION)).store_in(store)
        number += 1
    people.match(store)
    for person in range(0, 50, 2):
        people.describe(store, f"dev{person}@example.org", team="core")
    return written


class Division:
    """All that is random is drawn beforehand, so that the time goes into storing."""

    def __init__(self, number: int, size: int) -> None:
        self._number, self._size, self._chance = number, size, random.Random(number)
        first = 2000 * number
        self._people = cycle(self._skewed(range(first, first + max(size // 100, 50)), 5))
        self._files = cycle(self._skewed([f"src/file{each}.py" for each in range(max(size // 200, 50))], 10))
        self._words = self._skewed([f"w{each}" for each in range(20_000)], 3)

    def store_in(self, store: Store) -> int:
        written = 0
        for number, share in enumerate(SHARES, self._number * len(SHARES)):
            project = f"project{number}"
            # Every other project ended years ago, which is what makes its newest events hard to find.
            start = END - number % 2 * 4 * YEAR - 10 * YEAR
            for name, make, part in ("git", self._commit, 40), ("issues", self._ticket, 40), ("mail", self._mail, 20):
                total = round(self._size * share * part / 10_000)
                made = (make(project, each, start + 10 * YEAR * each // total) for each in range(total))
                Writer(store, f"{project}-{name}", project).write(made)
                written += total
        return written

    def _commit(self, project: str, number: int, time: float) -> Event:
        chance, title = self._chance, self._text(7)
        paths = dict.fromkeys([next(self._files) for _ in range(chance.choice([1, 1, 2, 3, 8]))])
        lines = [f"M {path} (+3 -1)" for path in paths]
        if number % 200 == 0:
            lines[0] = f"R old/{number}.py → {next(iter(paths))}"
        message = f"{title}\n\nFixes #{number // 8 + 1}" if number % 3 == 0 else title
        return Event(
            type="GIT_COMMIT",
            key=f"{chance.getrandbits(160):040x}",
            title=title,
            time=time,
            content=f"{message}\n\n" + "\n".join(lines),
            author=BOT if number % 10 == 0 else self._person("git"),
            artifacts=tuple([Artifact(f"forge.example/{project}", "file", path) for path in paths]),
            branch=chance.choice(["main"] * 8 + ["next", "stable"]),
        )

    def _ticket(self, project: str, number: int, time: float) -> Event:
        scope, issue = f"https://forge.example/{project}", number // 8 + 1
        ticket = Ticket(scope, "issue", f"#{issue}", f"Issue about w{issue % 999}", f"{scope}/issues/{issue}")
        action = {0: "opened", 7: "closed"}.get(number % 8, "comment")
        return ticket.event(action, time, self._person("forge.example"), self._text(40), key=number)

    def _mail(self, project: str, number: int, time: float) -> Event:
        thread = f"<{number // 6}@{project}.example>"
        return Event(
            type="MAIL_MESSAGE",
            key=str(number),
            title=self._text(6),
            time=time,
            content=f"{self._text(_LONGEST_TEXT)}\nhttps://forge.example/{project}/issues/{number // 4 + 1}",
            author=self._person("mail"),
            participants=(Identity("mail", None, f"{project}@lists.example"), self._person("mail")),
            artifacts=(Artifact(f"/{project}-mail", "thread", thread),),
            thread=thread,
        )

    def _person(self, realm: str) -> Identity:
        return _identity(realm, next(self._people))

    def _text(self, words: int) -> str:
        start = int(self._chance.random() * (len(self._words) - _LONGEST_TEXT))
        return " ".join(self._words[start : start + words])

    def _skewed[T](self, values: Sequence[T], offset: int) -> list[T]:
        """As many draws as the division has events, the first values far more often."""
        return self._chance.choices(values, [1 / (rank + offset) for rank in range(len(values))], k=self._size + 1001)


@cache
def _identity(realm: str, number: int) -> Identity:
    return Identity(realm, f"Dev{number}", f"dev{number}@example.org")
