"""People as tidings.toml or an imported file describes them, and which identities that means."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Self

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from tidings.people.addresses import compared, undisguised
from tidings.people.profiles import Profile
from tidings.people.rows import Known, with_values
from tidings.people.traits import clue
from tidings.store.tables import identities, people
from tidings.store.tables.who import claims, clues, declarations

_WITH_ADDRESS = re.compile(r"([^<>]*)<([^<>]*)>")
_LOGIN_IN_REALM = re.compile(r"(\S+):([^\s:]+)")


class Selector(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The identities that have all the given parts, in any letter case. An empty `email` asks for none."""

    email: str | None = None
    name: str | None = None
    login: str | None = None  # also the name or address of one who has no login, since sources differ in that
    realm: str | None = None
    person: str | None = None  # a username, as the person has it now

    @classmethod
    def of(cls, **parts: str | None) -> Self:
        return cls(**{field: compared(text) for field, text in parts.items() if text is not None})

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `address`, `Name <address>`, `Full Name`, `login` or `realm:login`."""
        text = text.strip().removeprefix("mailto:")
        if found := _WITH_ADDRESS.fullmatch(text):
            return cls.of(name=found[1].strip(' "') or None, email=found[2])
        if found := _LOGIN_IN_REALM.fullmatch(text):
            return cls.of(realm=found[1], login=found[2])
        return cls.of(name=text) if " " in text else cls.of(email=text) if "@" in text else cls.of(login=text)

    @property
    def text(self) -> str:
        return self.email or self.login or self.name or self.person or ""

    def fit(self, known: Known, username: str | None = None) -> int:
        """How many parts it has, if it means this identity. Otherwise 0."""
        name, email, login = map(compared, (known.name, known.email, known.username))
        parts = [
            (self.email, (email, undisguised(email), login or email)),
            (self.name, (name,)),
            (self.login, (login,) if login else (name, email)),
            (self.realm, (compared(known.realm),)),
            (self.person, (username,)),
        ]
        given = [wanted in found for wanted, found in parts if wanted is not None]
        return len(given) if all(given) else 0


class Declaration(Struct, frozen=True):
    profile: Profile
    selectors: tuple[Selector, ...]
    configured: bool = False

    @property
    def joins(self) -> bool:
        """False for one that only says something of a person as they are."""
        return not any(each.person for each in self.selectors)


def claim_clue(text: str) -> int:
    return clue(f"={text}")


def spellings(known: Known) -> set[str]:
    """The texts by which a declaration may mean an identity, beside its stored address."""
    email = compared(known.email)
    return {compared(known.name), compared(known.username), undisguised(email)} - {"", email}


def claiming(db: Connection, members: Collection[Known], usernames: Mapping[str, str]) -> dict[int, list[Declaration]]:
    """The declarations that hold for each identity, the strongest first. `usernames` are by person."""
    if not db.scalar(select(declarations.c.id).limit(1)):
        return {}
    leads = defaultdict(list)
    for each in members:
        for text in {*spellings(each), compared(each.email), usernames.get(each.person_id, "")}:
            leads[claim_clue(text)].append(each)
    query = select(claims.c.clue, declarations.c.body).join(declarations, declarations.c.id == claims.c.declaration_id)
    fits: defaultdict[int, dict[Declaration, int]] = defaultdict(dict)
    for lead, body in with_values(db, query, claims.c.clue, leads):
        declaration = msgspec.convert(body, Declaration)
        selectors = [selector for selector in declaration.selectors if claim_clue(selector.text) == lead]
        for each in leads[lead]:
            if fit := max(selector.fit(each, usernames.get(each.person_id)) for selector in selectors):
                fits[each.id][declaration] = max(fit, fits[each.id].get(declaration, 0))
    return {identity_id: _prevailing(found) for identity_id, found in fits.items()}


def _prevailing(fits: Mapping[Declaration, int]) -> list[Declaration]:
    """Within one file the closest fit wins. Between usernames, the config does, and then the latest import."""
    best: dict[float, int] = {}
    for each, fit in fits.items():
        best[each.profile.time] = max(fit, best.get(each.profile.time, 0))
    ranked = sorted(
        (each for each, fit in fits.items() if fit == best[each.profile.time] or not each.joins),
        key=lambda each: (-each.profile.time, each.profile.username or ""),
    )
    username = next((each.profile.username for each in ranked if each.profile.username), None)
    return [each for each in ranked if each.profile.username in (None, username)]


def claimants(db: Connection, declared: Iterable[Declaration]) -> set[int]:
    """The identities that these may mean, and a few more."""
    selectors = [selector for each in declared for selector in each.selectors]
    texts = {each.text for each in selectors if not each.person}
    of_people = select(identities.c.id).join(people, people.c.id == identities.c.person_id)
    return {
        row[0]
        for rows in (
            with_values(db, select(identities.c.id), identities.c.address, texts),
            with_values(db, select(clues.c.identity_id), clues.c.clue, map(claim_clue, texts)),
            with_values(db, of_people, people.c.username, (each.person for each in selectors if each.person)),
        )
        for row in rows
    }
