"""Matching the queued identities. All thinking happens with no lock held, and is thrown away if it is outdated."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched, pairwise, repeat

from sqlalchemy import Connection, delete, select

from tidings.people import evidence, neighbourhood, placing
from tidings.people.groups import Groups
from tidings.people.neighbourhood import Neighbourhood
from tidings.store import Store, bulk
from tidings.store.database import IN_CLAUSE_SIZE, last_position, take_positions
from tidings.store.tables.who import suggestions, unmatched

_PEOPLE_AT_ONCE = 200


class _Outdated(Exception):
    """Another matcher, or a user, has written since this one read."""


def match(store: Store) -> None:
    """Give every identity that has arrived or been decided on so far its person. Any number may run at once."""
    while True:
        with store.reading() as db:
            version = last_position(db, "matching")
            queued = db.scalars(select(unmatched.c.identity_id)).all()
        with suppress(_Outdated):
            return _Round(store, version).run(queued) if queued else None


class _Round:
    def __init__(self, store: Store, version: int) -> None:
        self._store = store
        self._version = version

    def run(self, queued: Sequence[int]) -> None:
        traits = neighbourhood.index(self._store, queued)
        with self._store.reading() as db:
            near = Neighbourhood(db, traits)
            groups = _grouped(near)
            placements = placing.plan(db, near, groups)
        for some in batched(placements, _PEOPLE_AT_ONCE):
            with self._writing() as db:
                placing.apply(db, some)

        doubts = defaultdict(list)
        for weight, one, other, reason in groups.suggestions():
            doubts[min(one, other)].append((max(one, other), reason, float(weight)))
        for ids in batched(near.core, IN_CLAUSE_SIZE):
            rows = [(each, *row) for each in ids for row in doubts.get(each, ())]
            with self._writing() as db:
                db.execute(delete(suggestions).where(suggestions.c.identity_id.in_(ids)))
                bulk.insert(db, suggestions, rows)
        # Last, so that a round that is cut short is run again.
        for ids in batched(queued, IN_CLAUSE_SIZE):
            with self._writing() as db:
                db.execute(delete(unmatched).where(unmatched.c.identity_id.in_(ids)))

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self._store.writing() as db:
            self._version += 1
            if self._version not in take_positions(db, "matching", 1):
                raise _Outdated
            yield db


def _grouped(near: Neighbourhood) -> Groups:
    """The config comes first, then decisions by hand, then imports, and last the evidence."""
    ids = sorted(near.members)
    groups = Groups(ids)
    claimed = defaultdict(list)
    for identity_id in ids:
        for declared in near.declared.get(identity_id, ()):
            if declared.joins:
                claimed[declared].append(identity_id)
            if declared.profile.username:
                groups.label(identity_id, declared.profile.username)
    for declared, (first, *others) in claimed.items():
        for other in others if declared.configured else ():
            groups.join(first, other, "tidings.toml", force=True)
    for one, other, same in sorted(near.decisions):
        if same and other in near.members:
            groups.join(one, other, "merged by hand", force=True)
        elif other in near.members:
            groups.keep_apart(one, other)
    for some in claimed.values():
        for one, other in (*zip(repeat(some[0]), some), *pairwise(some)):
            groups.join(one, other, "imported")
    evidence.weigh({each: near.traits[each] for each in ids}, near.rarity, near.crowded, groups)
    return groups
