"""Storing identities as they arrive. Until the matcher has seen one, it goes with others of its address."""

from collections.abc import Iterable, Mapping
from itertools import batched

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from tidings.model import Alias, Identity
from tidings.people import naming
from tidings.people.addresses import compared, is_personal, is_relayed
from tidings.people.bots import is_bot
from tidings.people.owners import Spelling, owners_of
from tidings.people.rows import enqueue, known, reconsider, with_values
from tidings.store import bulk
from tidings.store.database import IN_CLAUSE_SIZE, execute_many
from tidings.store.encoding import content_id, indexable
from tidings.store.tables import aliases, identities, owners, people


def register(db: Connection, seen: Iterable[Identity]) -> None:
    """Store the identities that are new, each with a person."""
    new = {content_id(identity): identity for identity in seen}
    for stored in with_values(db, select(identities.c.id), identities.c.id, list(new)):
        del new[stored.id]
    if not new:
        return
    addresses = _own_addresses(db, new)
    holders = select(identities.c.own_address, identities.c.person_id)
    holding = {
        row[0]: row[1] for row in with_values(db, holders, identities.c.own_address, filter(None, addresses.values()))
    }
    rows, founders = [], dict[str, int]()
    for identity_id, identity in new.items():
        address = addresses[identity_id]
        person = holding.get(address) or naming.person_id(identity_id, address)
        founders.setdefault(person, identity_id)
        spelled = (text and indexable(text) for text in (identity.name, identity.email, identity.username))
        rows.append((identity_id, identity.realm, *spelled, compared(identity.email), address, person))
    bulk.insert(db, identities, rows, "id", "realm", "name", "email", "username", "address", "own_address", "person_id")
    enqueue(db, new)
    _add_people(db, {person: (new[each], addresses[each]) for person, each in founders.items()})


def _add_people(db: Connection, founders: dict[str, tuple[Identity, str | None]]) -> None:
    """Those who are not stored yet are named after their first identity and its own address."""
    for stored in with_values(db, select(people.c.id), people.c.id, list(founders)):
        del founders[stored.id]
    usernames = naming.free_usernames(db, {person: naming.usernames_for(*first) for person, first in founders.items()})
    rows = [
        (person, usernames[person], naming.display_name(first), is_bot(first))
        for person, (first, _) in founders.items()
    ]
    bulk.insert(db, people, rows, "id", "username", "name", "bot")


def declare_aliases(db: Connection, source_id: int, declared: Iterable[Alias]) -> None:
    """Replace a source's aliases, and queue the identities that this may join or part."""
    entries = {(compared(each.email), compared(each.name)): compared(each.proper_email) for each in declared}
    if not db.execute(delete(aliases).where(aliases.c.source_id == source_id)).rowcount and not entries:
        return
    rows = [
        {"source_id": source_id, "address": address, "name": name, "proper_address": proper}
        for (address, name), proper in entries.items()
    ]
    execute_many(db, insert(aliases), rows)

    before = {(address, name): owner for address, name, owner in db.execute(select(owners))}
    everyones = db.execute(select(aliases.c.address, aliases.c.name, aliases.c.proper_address))
    after = owners_of([(address, name, proper) for address, name, proper in everyones])
    for changed in batched(sorted({address for (address, _), _ in before.items() ^ after.items()}), IN_CLAUSE_SIZE):
        db.execute(delete(owners).where(owners.c.address.in_(changed)))
        these = set(changed)
        rows = [
            {"address": address, "name": name, "owner": owner}
            for (address, name), owner in after.items()
            if address in these
        ]
        execute_many(db, insert(owners), rows)
        moving = _own_addresses(db, {each.id: each.identity for each in known(db, identities.c.address, changed)})
        execute_many(
            db,
            update(identities).where(identities.c.id == bindparam("which")),
            [{"which": each, "own_address": address} for each, address in moving.items()],
        )
        reconsider(db, moving)


def _own_addresses(db: Connection, placed: Mapping[int, Identity]) -> dict[int, str | None]:
    rows = with_values(db, select(owners), owners.c.address, {compared(identity.email) for identity in placed.values()})
    owned = {(address, name): owner for address, name, owner in rows}
    return {identity_id: _own_address(identity, owned) for identity_id, identity in placed.items()}


def _own_address(identity: Identity, owned: Mapping[Spelling, str]) -> str | None:
    """The address that names this identity's person, if it has one."""
    address, name = compared(identity.email), compared(identity.name)
    if name and (address, name) in owned:
        return owned[address, name]
    return None if is_relayed(name) else owned.get((address, ""), address if is_personal(address) else None)
