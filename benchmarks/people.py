"""How well and how fast identities are matched.

A repository's authors are matched without its .mailmap, which then serves as the truth.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import batched
from math import comb
from pathlib import Path

from sqlalchemy import select

from benchmarks.measuring import Row, seconds
from benchmarks.plan import Plan
from benchmarks.repositories import git, name_of
from tidings import people
from tidings.model import Identity
from tidings.people.addresses import is_personal
from tidings.people.groups import Groups
from tidings.store import Store
from tidings.store.encoding import content_id
from tidings.store.tables import identities

LARGE_MAILMAP = 100  # lines; a shorter one is too far from complete to be the truth


def joined(keys: Iterable[Iterable[Hashable]]) -> list[int]:
    """A label for each entry, which is the same for those that a chain of keys connects."""
    listed = list(keys)
    groups, first = Groups(range(len(listed))), dict[Hashable, int]()
    for number, own in enumerate(listed):
        for key in own:
            groups.join(first.setdefault(key, number), number, "")
    return list(groups.leader.values())


def authors(repository: Path) -> dict[Identity, int]:
    """Each author as written, with a label for the person that the .mailmap makes of them."""
    lines = git(repository, "-c", "mailmap.blob=HEAD:.mailmap", "log", "--format=%an%x00%ae%x00%aN%x00%aE")
    rows = [line.split("\0") for line in sorted(set(lines))]
    truth = joined(
        [address.lower() if is_personal(address.lower()) else (name, address), *([name] if " " in name else [])]
        for _, _, name, address in rows
    )
    return {Identity("git", row[0] or None, row[1] or None): label for row, label in zip(rows, truth, strict=True)}


def score(found: Sequence[Hashable], truth: Sequence[Hashable]) -> tuple[float, float]:
    """Pairwise F1 and precision."""

    def pairs(labels: Iterable[Hashable]) -> int:
        return sum(comb(size, 2) for size in Counter(labels).values())

    right = pairs(zip(found, truth, strict=True))
    return 2 * right / (pairs(found) + pairs(truth) or 1), right / (pairs(found) or 1)


def arrive(store: Store, arriving: Sequence[Identity]) -> float:
    """Store identities as batches do, and give the seconds that matching them then takes."""
    for some in batched(arriving, 500):
        with store.writing() as db:
            people.register(db, some)
    return seconds(lambda: people.match(store))


def quality(repository: Path, folder: Path) -> Iterator[Row]:
    truth = authors(repository)
    with Store(folder) as store:
        arrive(store, list(truth))
        with store.reading() as db:
            persons = {row[0]: row[1] for row in db.execute(select(identities.c.id, identities.c.person_id))}
    written = [((each.name or "").lower(), (each.email or "").lower()) for each in truth]
    by_rules = joined(
        [*([address] if is_personal(address) else []), *([name] if " " in name else [])] for name, address in written
    )
    theirs, ours = (
        score(found, list(truth.values())) for found in (by_rules, [persons[content_id(each)] for each in truth])
    )
    for name, their_share, our_share, budget in zip(("F1", "Precision"), theirs, ours, (7, 2), strict=True):
        work, remark = (
            f"{name} short of 1, {name_of(repository)}",
            f"{name} {our_share:.3f} on {len(truth):,} identities",
        )
        yield Row(
            work, 100 - 100 * their_share, 100 - 100 * our_share, remark, "Address or full name", "%", budget=budget
        )


def invented(count: int) -> list[Identity]:
    """Made-up people with a few spellings each, whose names are as unevenly common as real ones."""
    rng = random.Random(0)
    syllables = [consonant + vowel for consonant in "bcdfghjklmnprstvwyz" for vowel in ("a", "e", "i", "o", "u", "an")]

    def words(kinds: int, offset: int) -> list[str]:
        pool = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(kinds)]
        return rng.choices(pool, [1 / (rank + offset) for rank in range(kinds)], k=count)

    made: dict[Identity, None] = {}
    for number, (given, family) in enumerate(zip(words(count // 10, 8), words(count, 30), strict=True)):
        name, login = f"{given} {family}".title(), f"{given[0]}{family}{rng.choice(('', number))}"
        spellings = [
            Identity("git", name, f"{given}.{family}@{rng.choice(syllables)}.example"),
            Identity("git", login, f"{number}+{login}@users.noreply.github.com"),
            Identity("mail", f"{family}, {given}".title(), f"{given}@{family}.example"),
            Identity("github.com", name, None, login),
        ]
        made |= dict.fromkeys(rng.sample(spellings, rng.choice((1, 1, 1, 2, 2, 4))))
        if len(made) >= count:
            break
    return list(made)[:count]


def speed(count: int, store: Store, kind: str) -> Iterator[Row]:
    crowd = invented(count + 3)
    with store:
        first, more = arrive(store, crowd[:count]), arrive(store, crowd[count:])
    remark = f"three more take {1000 * more:.0f} ms"
    yield Row(f"Matching on {kind}, {count:,} identities", None, first, remark, budget=60 * max(count / 100_000, 1))


def rows(plan: Plan) -> Iterator[Row]:
    for repository in (*plan.repositories, *plan.many_merges):
        has_mailmap = git(repository, "ls-tree", "HEAD", ".mailmap")
        if has_mailmap and len(git(repository, "show", "HEAD:.mailmap")) >= LARGE_MAILMAP:
            yield from quality(repository, plan.folder())
    yield from speed(plan.size(100_000), Store(plan.folder()), "SQLite")
    with plan.database() as database:
        yield from speed(plan.size(10_000), Store(plan.folder(), database), "PostgreSQL")
