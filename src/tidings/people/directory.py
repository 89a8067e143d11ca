"""Reading people."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from sqlalchemy import BigInteger, Connection, Select, bindparam, func, or_, select

from tidings.errors import UsageError
from tidings.people.addresses import compared
from tidings.people.declarations import Declaration, Selector, claimants
from tidings.people.profiles import Profile
from tidings.people.rows import known, known_people
from tidings.store.encoding import indexable
from tidings.store.tables import identities, people, who

# Built once, since pages ask for them and building a statement costs more than running it.
_BY_ID_OR_USERNAME = (
    select(people.c.id)
    .where(or_(people.c.id == bindparam("name"), people.c.username == bindparam("name")))
    .order_by(people.c.id != bindparam("name"))
)
_TEAMS = select(people.c.team).where(people.c.team > "").distinct()
_doubts, _one, _other = who.suggestions.c, identities.alias(), identities.alias()
_SUGGESTIONS = (
    select(_one.c.person_id, _other.c.person_id, _doubts.reason)
    .select_from(who.suggestions)
    .join(_one, _one.c.id == _doubts.identity_id)
    .join(_other, _other.c.id == _doubts.other_id)
    .where(_one.c.person_id != _other.c.person_id)
    .order_by(_doubts.weight.desc(), _doubts.identity_id, _doubts.other_id)
    .limit(bindparam("limit", type_=BigInteger))
)
_OWN = select(identities.c.id).where(identities.c.person_id == bindparam("person"))
_SUGGESTIONS_ABOUT = _SUGGESTIONS.where(or_(_doubts.identity_id.in_(_OWN), _doubts.other_id.in_(_OWN)))


class Member(Struct, frozen=True):
    """One of a person's identities. Each but the first is tied to an earlier one, for a reason."""

    id: str
    realm: str
    name: str | None
    email: str | None
    username: str | None
    tied_to: str | None
    reason: str | None

    def __str__(self) -> str:
        parts = self.name, self.email and f"<{self.email}>", self.username and f"{self.realm}:{self.username}"
        return " ".join(filter(None, parts))


class Person(Struct, frozen=True):
    id: str
    username: str
    name: str | None
    bot: bool
    team: str | None
    organization: str | None
    identities: list[Member]


class Suggestion(Struct, frozen=True):
    """Two people who may be one."""

    first: Person
    second: Person
    reason: str


def find(db: Connection, name: str) -> Person | None:
    """The person with this id or username."""
    person_id = db.scalar(_BY_ID_OR_USERNAME, {"name": compared(name)})
    return with_ids(db, [person_id])[0] if person_id else None


def require(db: Connection, name: str) -> Person:
    """The one person with this id or username, or else this address, login or name."""
    if person := find(db, name):
        return person
    spelled = or_(
        identities.c.address == compared(name),
        *(func.lower(column) == func.lower(indexable(name.strip())) for column in identities.c["username", "name"]),
    )
    found = with_ids(db, db.scalars(select(identities.c.person_id).where(spelled).distinct().limit(10)).all())
    if not found or not name.strip():
        raise UsageError(f"there is no person {name!r}; `tidings people` lists them")
    if len(found) > 1:
        raise UsageError(f"{name!r} could be any of {', '.join(sorted(each.username for each in found))}")
    return found[0]


def identities_named(db: Connection, text: str) -> list[str]:
    """The ids of the identities that an id, an address, a login or `Name <address>` means."""
    if identity_id := parse_identity_id(text):
        found = known(db, identities.c.id, [identity_id])
    else:
        selector = Selector.parse(text)
        near = known(db, identities.c.id, claimants(db, [Declaration(Profile(), (selector,))]) if selector.text else ())
        found = [each for each in near if selector.fit(each)]
    if not found:
        raise UsageError(f"there is no identity {text!r}; `tidings people show WHO` lists a person's")
    return [f"{each.id:016x}" for each in found]


def parse_identity_id(text: str) -> int | None:
    return int(text, 16) if re.fullmatch("[0-7][0-9a-f]{15}", text) else None


def listed(
    db: Connection,
    q: str = "",
    *,
    team: str | None = None,
    bot: bool | None = None,
    after: str = "",
    limit: int | None = None,
) -> list[Person]:
    """People by username, past the username `after`. `q` is part of a username, name, address or login."""
    query = _wanted(q, team, bot).where(people.c.username > indexable(after)).order_by(people.c.username)
    return with_ids(db, db.scalars(query.limit(limit)).all())


def count(db: Connection, q: str = "", *, team: str | None = None, bot: bool | None = None) -> int:
    return db.execute(select(func.count()).select_from(_wanted(q, team, bot).subquery())).scalar_one()


def teams(db: Connection) -> list[str]:
    return sorted(db.scalars(_TEAMS))


def suggestions(db: Connection, limit: int | None = None, *, person: str | None = None) -> list[Suggestion]:
    """The likeliest first; with a person's id, only those about them."""
    query = _SUGGESTIONS_ABOUT if person else _SUGGESTIONS
    rows = db.execute(query, {"person": person, "limit": sys.maxsize if limit is None else limit}).all()
    found = {each.id: each for each in with_ids(db, {each for row in rows for each in row[:2]})}
    return [Suggestion(found[a], found[b], reason) for a, b, reason in rows if a in found and b in found]


def _wanted(q: str, team: str | None, bot: bool | None) -> Select[*tuple[Any, ...]]:
    query = select(people.c.id)
    if part := indexable(q.strip()):
        spelled = or_(*(each.icontains(part, autoescape=True) for each in identities.c["name", "email", "username"]))
        query = query.where(
            or_(
                *(each.icontains(part, autoescape=True) for each in people.c["username", "name"]),
                people.c.id.in_(select(identities.c.person_id).where(spelled)),
            )
        )
    if team is not None:
        query = query.where(people.c.team == indexable(team))
    return query if bot is None else query.where(people.c.bot == bot)


def with_ids(db: Connection, person_ids: Iterable[str]) -> list[Person]:
    """Those of these people who exist, in the order given."""
    ids = list(person_ids)
    members = defaultdict(list)
    for each in known(db, identities.c.person_id, ids):
        tied_to = None if each.tied_to is None else f"{each.tied_to:016x}"
        members[each.person_id].append(
            Member(f"{each.id:016x}", each.realm, each.name, each.email, each.username, tied_to, each.reason)
        )
    rows = known_people(db, ids)
    return [
        Person(row.id, row.username, row.name, row.bot, row.team, row.organization, _from_the_root(members[row.id]))
        for each in ids
        if (row := rows.get(each))
    ]


def _from_the_root(members: list[Member]) -> list[Member]:
    ids, below = {each.id for each in members}, defaultdict(list)
    for each in sorted(members, key=str):
        below[each.tied_to if each.tied_to in ids else None].append(each)
    ordered = below[None]
    for each in ordered:
        ordered += below[each.id]
    return ordered
