"""Storing what tidings.toml and imported files declare."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, select

from tidings.errors import UsageError
from tidings.model import Identity
from tidings.people import directory, naming
from tidings.people.declarations import Declaration, Selector, claim_clue, claimants, claiming
from tidings.people.forgotten import Eraser
from tidings.people.matching import match
from tidings.people.profiles import FIELDS, Profile
from tidings.people.rows import known, known_people, reconsider, with_values
from tidings.store import Store, bulk
from tidings.store.encoding import content_id, indexable
from tidings.store.tables import identities
from tidings.store.tables.who import claims, declarations
from tidings.store.vault import Vault
from tidings.text import one_line, to_json

_AT_ONCE = 300
_LISTS = {"identities", "identity", "aliases", "alias", "emails", "email", "logins", "login", "usernames", "names"}


def declare(store: Store, entries: Sequence[Mapping[str, Any]]) -> None:
    """Make the `[[person]]` tables of tidings.toml the configured declarations, in place of the earlier ones."""
    wanted = {declaration_id(each): each for each in _configured(entries)}
    with store.reading() as db:
        stored = set(db.scalars(select(declarations.c.id).where(declarations.c.configured)))
    for ids in batched(sorted(stored ^ wanted.keys()), _AT_ONCE):
        with store.writing() as db:
            remove(db, stored.intersection(ids))
            _add(db, store.vault, [wanted[each] for each in ids if each in wanted])
    if stored != wanted.keys():
        match(store)


def import_people(store: Store, declared: Sequence[Declaration]) -> int:
    """Add declarations. They stand over what was set or imported before, but not over a split.

    Gives the number of those that mean nobody yet.
    """
    now = time.time()
    for some in batched(declared, _AT_ONCE):
        with store.writing() as db:
            _add(
                db,
                store.vault,
                [replace(_anchored(db, each), profile=replace(each.profile, time=now)) for each in some],
            )
    with store.reading() as db:
        members = known(db, identities.c.id, claimants(db, declared))
        usernames = {key: each.username for key, each in known_people(db, {each.person_id for each in members}).items()}
        holding = {
            each for some in claiming(db, members, usernames).values() for each in some if each.profile.time == now
        }
    match(store)
    return len(set(declared)) - len(holding)


def declaration(said: Mapping[str, Any], selectors: Iterable[Selector]) -> Declaration:
    """Without selectors, it is about whoever has the username."""
    profile = msgspec.convert(
        {field: indexable(one_line(value)) if isinstance(value, str) else value for field, value in said.items()},
        Profile,
        strict=False,
    )
    username = None if profile.username is None else naming.chosen_username(profile.username)
    if distinct := tuple(dict.fromkeys(each for each in selectors if each.text)):
        return Declaration(replace(profile, username=username), distinct)
    if not username:
        raise UsageError("it names nobody; give a username, an address or a login")
    return Declaration(replace(profile, username=None), (Selector(person=username),))


def remove(db: Connection, declaration_ids: Iterable[int]) -> None:
    rows = list(with_values(db, select(declarations), declarations.c.id, declaration_ids))
    old = {row.id: msgspec.convert(row.body, Declaration) for row in rows}
    bulk.delete(db, claims, _claims(old))
    bulk.delete(db, declarations, [(each,) for each in old])
    reconsider(db, claimants(db, old.values()))


def _add(db: Connection, vault: Vault, declared: Iterable[Declaration]) -> None:
    eraser = Eraser.of(db, vault)
    new = {
        declaration_id(each): each
        for each in declared
        if not (eraser and any(eraser.is_named(Identity("", one.name, one.email, one.login)) for one in each.selectors))
    }
    bulk.overwrite(db, declarations, [(key, each.configured, to_json(each).decode()) for key, each in new.items()])
    bulk.insert_missing(db, claims, _claims(new))
    reconsider(db, claimants(db, new.values()))


def declaration_id(declared: Declaration) -> int:
    return content_id((declared.profile.said(), declared.selectors, declared.configured))


def _claims(declared: Mapping[int, Declaration]) -> list[tuple[int, int]]:
    return [(claim_clue(selector.text), key) for key, each in declared.items() for selector in each.selectors]


def _anchored(db: Connection, declared: Declaration) -> Declaration:
    """One about a username is moved to an identity of that person, so that it outlasts a new username."""
    if declared.joins or not (person := directory.find(db, declared.selectors[0].text)):
        return declared
    root = person.identities[0]
    exact = Selector.of(name=root.name, email=root.email or "", login=root.username, realm=root.realm)
    return replace(declared, selectors=(exact,))


def _configured(entries: Sequence[Mapping[str, Any]]) -> list[Declaration]:
    found = []
    owners: dict[Selector, int] = {}
    for number, entry in enumerate(entries, 1):
        try:
            declared = _entry(entry)
            for selector in declared.selectors:
                if owners.setdefault(selector, number) != number:
                    raise UsageError(f"{selector.text!r} is also in number {owners[selector]}; make the two one")
        except (UsageError, msgspec.ValidationError) as error:
            raise UsageError(f"[[person]] number {number} of the config: {error}") from None
        # No import or command is ever later than the config.
        found.append(Declaration(replace(declared.profile, time=sys.maxsize), declared.selectors, configured=True))
    return found


def _entry(entry: Mapping[str, Any]) -> Declaration:
    said, texts = {}, []
    for key, value in entry.items():
        field = key.lower().replace("organisation", "organization")
        if field in _LISTS:
            texts += msgspec.convert(value if isinstance(value, list) else [value], list[str])
        elif field in FIELDS:
            said[field] = value
        else:
            raise UsageError(f"unknown key {key!r}; the keys are identities, {', '.join(FIELDS)}")
    own_login = [Selector.of(login=str(said["username"]))] if texts and "username" in said else []
    return declaration(said, [*map(Selector.parse, texts), *own_login])
