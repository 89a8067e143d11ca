"""Finding the identities on which some others have a bearing, so that a few new ones cost little."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import batched, chain, repeat
from typing import Any

from sqlalchemy import Connection, func, select

from tidings.people import declarations
from tidings.people.declarations import Declaration, claim_clue
from tidings.people.evidence import CROWD
from tidings.people.rows import Known, KnownPerson, known, known_people, with_values
from tidings.people.scoring import Rarity
from tidings.people.traits import Traits, clue, stem, traits_of
from tidings.store import Store, bulk
from tidings.store.tables import identities
from tidings.store.tables.who import clues, decisions, name_words

_ROWS_AT_ONCE = 4000
_MANY = 200


def index(store: Store, identity_ids: Collection[int]) -> dict[int, Traits]:
    """Make identities findable by their clues, count the words of their names, and give their traits."""
    with store.reading() as db:
        members = known(db, identities.c.id, identity_ids)
    traits = {each.id: traits_of(each.identity, each.own_address) for each in members}
    for table, pairs in (clues, clues_of(members, traits)), (name_words, name_words_of(traits.values())):
        # In order they are written far quicker, and a pair as one number takes a third of the memory.
        for some in batched(sorted(one << 64 | other for one, other in pairs), _ROWS_AT_ONCE):
            with store.writing() as db:
                bulk.insert_missing(db, table, [divmod(each, 1 << 64) for each in some])
    return traits


def clues_of(members: Iterable[Known], traits: Mapping[int, Traits]) -> Iterator[tuple[int, int]]:
    for each in members:
        own = traits[each.id]
        found = *map(clue, (*own.sure_clues, *own.loose_clues)), *map(claim_clue, declarations.spellings(each))
        yield from zip(found, repeat(each.id))


def name_words_of(traits: Iterable[Traits]) -> Iterator[tuple[int, int]]:
    for name in {each.name for each in traits if each.formal}:
        yield from zip(map(clue, ("", *name)), repeat(clue(" ".join(sorted(name)))))


class Neighbourhood:
    """Some identities, those who share a clue with them, and as rivals those who share one with these.

    Each comes with its whole person, and with all that a decision or a declaration ties it to.
    """

    def __init__(self, db: Connection, traits: Mapping[int, Traits]) -> None:
        self.members: dict[int, Known] = {}
        self.traits = dict(traits)
        self.people: dict[str, KnownPerson] = {}
        self.decisions: list[tuple[int, int, bool]] = []
        self.declared: dict[int, list[Declaration]] = {}
        self.crowded: set[str] = set()
        self._db = db
        self._followed: set[str] = set()

        self._add(traits)
        if len(self.members) > _MANY and len(self.members) == db.scalar(select(func.count()).select_from(identities)):
            # With everyone at hand, as after a first read, there is nobody to look up.
            self.core = set(self.members)
            shared = Counter(chain.from_iterable(each.loose_clues for each in self.traits.values()))
            self.crowded = {text for text, count in shared.items() if count > CROWD}
        else:
            self._add(self._sharing_clues())
            self.core = set(self.members)  # of the others, too little is known to change them
            self._add(self._sharing_clues())
        words = {word for each in self.traits.values() for word in ("", *each.name, *map(stem, each.handles))}
        self.rarity = Rarity(self._counts(name_words.c.word, words))

    def _add(self, identity_ids: Iterable[int]) -> None:
        db, reached = self._db, set(identity_ids)
        while arrived := known(db, identities.c.id, reached - self.members.keys()):
            for each in arrived:
                self.members[each.id] = each
                self.traits[each.id] = self.traits.get(each.id) or traits_of(each.identity, each.own_address)
            person_ids = {each.person_id for each in arrived} - self.people.keys()
            self.people |= known_people(db, person_ids)
            decided = list(with_values(db, select(decisions), decisions.c.identity_id, (each.id for each in arrived)))
            self.decisions += [(one, other, same) for one, other, same in decided]
            declared = declarations.claiming(db, arrived, {key: each.username for key, each in self.people.items()})
            self.declared |= declared

            reached = {row.other_id for row in decided}
            reached |= declarations.claimants(db, {each for some in declared.values() for each in some})
            reached.update(
                row.id for row in with_values(db, select(identities.c.id), identities.c.person_id, person_ids)
            )

    def _sharing_clues(self) -> set[int]:
        sure = {text for each in self.traits.values() for text in each.sure_clues} - self._followed
        loose = {text for each in self.traits.values() for text in each.loose_clues} - self._followed
        self._followed |= sure | loose
        counts = self._counts(clues.c.clue, sure | loose)
        self.crowded.update(text for text in loose if counts.get(text, 0) > CROWD)
        leads = (clue(text) for text, count in counts.items() if count > 1 and text not in self.crowded)
        return {row[0] for row in with_values(self._db, select(clues.c.identity_id), clues.c.clue, leads)}

    def _counts(self, column: Any, texts: Iterable[str]) -> dict[str, int]:
        hashed = {clue(text): text for text in texts}
        rows = with_values(self._db, select(column, func.count()).group_by(column), column, hashed)
        return {hashed[key]: count for key, count in rows}
