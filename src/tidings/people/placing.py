"""Turning groups of identities into stored people, while ids and usernames stay put as far as they can."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, insert, select, update

from tidings.people import naming
from tidings.people.groups import Groups
from tidings.people.neighbourhood import Neighbourhood
from tidings.people.profiles import Profile
from tidings.people.rows import Known, KnownPerson, activity, announce, drop_empty, with_values
from tidings.store.database import execute_many
from tidings.store.tables import identities, people


class Placement(NamedTuple):
    """A person as they should be. The id is empty if they have no row yet."""

    person: KnownPerson
    root: Known
    usernames: list[str]  # those to ask for, unless the present one stays
    ties: list[tuple[Known, int | None, str | None]]  # only those that change
    announced: bool


_NOBODY = KnownPerson("", "", None, None, None, bot=False, username_chosen=False, settled=False)


def plan(db: Connection, near: Neighbourhood, groups: Groups) -> list[Placement]:
    """The people who must change."""
    sizes = Counter(each.person_id for each in near.members.values())
    in_company = [
        each.id
        for each in near.members.values()
        if sizes[each.person_id] > 1 or len(groups.members[groups.leader[each.id]]) > 1
    ]
    events = Counter(activity(db, in_company))
    heirs = _heirs(near, groups, events)
    changing = [ids for ids in groups.members.values() if not near.core.isdisjoint(ids)]
    # A split can leave two people under one declaration. Its username stays with the one who has it.
    changing.sort(key=lambda ids: not any(_has_declared_username(near, each) for each in near.declared.keys() & ids))
    taken: set[str] = set()
    placements = []
    for ids in changing:
        members = [near.members[each] for each in sorted(ids, key=lambda each: (-events[each], each))]
        placements.append(_placement(near, groups, members, heirs.pop(groups.leader[ids[0]], []), taken))
    return list(filter(None, placements))


def _heirs(near: Neighbourhood, groups: Groups, events: Counter[int]) -> dict[int, list[Known]]:
    """By each group's leader, the roots of the people whom it continues, the one with the best claim first."""
    by_person = defaultdict(list)
    for each in near.members.values():
        by_person[each.person_id].append(each)
    heirs = defaultdict(list)
    for members in by_person.values():
        root = max(members, key=lambda each: (each.tied_to is None, events[each.id], each.id))
        heirs[groups.leader[root.id]].append(root)

    def claim(root: Known) -> tuple[bool, bool, int, int]:
        members = by_person[root.person_id]
        has_login = any(naming.login_of(each.identity) for each in members)
        return near.people[root.person_id].settled, has_login, sum(events[each.id] for each in members), root.id

    for roots in heirs.values():
        if len(roots) > 1:
            roots.sort(key=claim, reverse=True)
    return heirs


def _has_declared_username(near: Neighbourhood, identity_id: int) -> bool:
    username = near.people[near.members[identity_id].person_id].username
    return any(each.profile.username == username for each in near.declared[identity_id])


def _placement(
    near: Neighbourhood, groups: Groups, members: list[Known], heirs: list[Known], taken: set[str]
) -> Placement | None:
    """`members` are by activity."""
    root = (heirs or members)[0]
    before = near.people[root.person_id] if heirs else _NOBODY
    said = _said(near, members)
    chosen = None if said.get("username") in taken else said.get("username")
    person = KnownPerson(
        before.id,
        before.username,
        name=said.get("name") or naming.best_name([each.identity for each in members]),
        team=said.get("team") or None,
        organization=said.get("organization") or None,
        bot=said.get("bot", near.traits[members[0].id].bot),
        username_chosen=bool(chosen),
        settled=True,
    )
    usernames = []
    if chosen:
        taken.add(chosen)
        usernames = [chosen]
    elif (
        not heirs
        or before.username_chosen
        or (len(heirs) > 1 and not before.settled)
        or (naming.is_nameless(root.identity) and [before.username] == _usernames(root, []))
    ):
        usernames = _usernames(root, members)
    if usernames[:1] == [before.username]:
        usernames = []

    tree = groups.tree(root.id)
    ties = [
        (each, *tree[each.id])
        for each in members
        if (each.person_id, each.tied_to, each.reason) != (before.id, *tree[each.id])
    ]
    if not ties and not usernames and person == before:
        return None
    return Placement(person, root, usernames, ties, announced=bool(usernames) or person.team != before.team)


def _said(near: Neighbourhood, members: list[Known]) -> dict[str, Any]:
    profiles = [msgspec.convert(each.profile, Profile) for each in members if each.profile]
    profiles += [declared.profile for each in members for declared in near.declared.get(each.id, ())]
    return {field: value for each in sorted(profiles, key=attrgetter("time")) for field, value in each.said().items()}


def _usernames(root: Known, members: list[Known]) -> list[str]:
    named = next((each for each in (root, *members) if not naming.is_nameless(each.identity)), root)
    return naming.usernames_for(named.identity, named.own_address)


def apply(db: Connection, placements: Sequence[Placement]) -> None:
    placed = {each.person.id or found(db, each.root): each for each in placements}
    ties = [
        {"which": member.id, "person_id": person, "tied_to": tied_to, "reason": reason}
        for person, each in placed.items()
        for member, tied_to, reason in each.ties
    ]
    execute_many(db, update(identities).where(identities.c.id == bindparam("which")), ties)
    moved = [member for person, each in placed.items() for member, _, _ in each.ties if member.person_id != person]
    drop_empty(db, {member.person_id for member in moved})
    _update(db, [{"which": person, **_settled_columns(each.person)} for person, each in placed.items()])

    wanted = {person: each.usernames for person, each in placed.items() if each.usernames}
    displaced = _rename(db, wanted, {person for person in wanted if placed[person].person.username_chosen})
    changed = displaced | {person for person, each in placed.items() if each.announced}
    theirs = with_values(db, select(identities.c.id), identities.c.person_id, changed)
    announce(db, {member.id for member in moved} | {row.id for row in theirs})


def _settled_columns(person: KnownPerson) -> dict[str, Any]:
    """All but the id and the username."""
    return dict(zip(KnownPerson._fields[2:], person[2:], strict=True))


def found(db: Connection, root: Known) -> str:
    """Add a person for an identity that leaves its own."""
    person = naming.unused_person_id(db, root.id, root.own_address)
    usernames = naming.free_usernames(db, {person: naming.usernames_for(root.identity, root.own_address)})
    db.execute(insert(people).values(id=person, username=usernames[person]))
    return person


def _rename(db: Connection, wanted: Mapping[str, list[str]], chosen: set[str]) -> set[str]:
    """Give out usernames. A chosen one is taken from whoever has it; those people are returned."""
    holders = with_values(
        db, select(people.c.id, people.c.username), people.c.username, (wanted[each][0] for each in chosen)
    )
    displaced = {row.id: [row.username] for row in holders if row.id not in chosen or wanted[row.id] != [row.username]}
    _update(db, [{"which": person, "username": f" {person}"} for person in displaced])
    for asking in {person: wanted[person] for person in chosen}, {**displaced, **wanted}:
        _update(db, [{"which": person, "username": name} for person, name in naming.free_usernames(db, asking).items()])
    return set(displaced)


def _update(db: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    execute_many(db, update(people).where(people.c.id == bindparam("which")), rows)
