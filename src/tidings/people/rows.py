"""Small steps on the tables of people that several modules take."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, select, update

from tidings.model import Identity
from tidings.store import bulk
from tidings.store.database import IN_CLAUSE_SIZE, execute_many, take_positions
from tidings.store.keyed import AnyRow, Query, with_keys
from tidings.store.tables import identities, people
from tidings.store.tables.log import authors
from tidings.store.tables.who import unmatched


class Known(NamedTuple):
    """A stored identity."""

    id: int
    realm: str
    name: str | None
    email: str | None
    username: str | None
    own_address: str | None
    person_id: str
    tied_to: int | None
    reason: str | None
    profile: dict[str, Any] | None

    @property
    def identity(self) -> Identity:
        return Identity(self.realm, self.name, self.email, self.username)


class KnownPerson(NamedTuple):
    """A stored person, or one to be stored."""

    id: str
    username: str
    name: str | None
    team: str | None
    organization: str | None
    bot: bool
    username_chosen: bool
    settled: bool


_TOTALS = select(authors)
_IDENTITIES = select(*identities.c[Known._fields])
_PEOPLE = select(*people.c[KnownPerson._fields])


def with_values(db: Connection, query: Query, column: ColumnElement[Any], values: Iterable[Any]) -> Iterator[AnyRow]:
    """The rows whose column has one of any number of values."""
    for some in batched(sorted(values), IN_CLAUSE_SIZE):
        yield from db.execute(_narrowed(query, column), {"values": some}).all()


@lru_cache(32)
def _narrowed(query: Query, column: ColumnElement[Any]) -> Query:
    """Building a statement costs more than running it."""
    return query.where(column.in_(bindparam("values", expanding=True)))


def known(db: Connection, column: ColumnElement[Any], values: Iterable[Any]) -> list[Known]:
    return list(map(Known._make, with_values(db, _IDENTITIES, column, values)))


def known_people(db: Connection, person_ids: Iterable[str]) -> dict[str, KnownPerson]:
    return {each.id: each for each in map(KnownPerson._make, with_values(db, _PEOPLE, people.c.id, person_ids))}


def activity(db: Connection, identity_ids: Iterable[int]) -> dict[int, int]:
    """How many current events each one wrote."""
    return dict(with_keys(db, _TOTALS, authors.c.author_id, identity_ids))


def enqueue(db: Connection, identity_ids: Iterable[int]) -> None:
    bulk.insert_missing(db, unmatched, [(each,) for each in identity_ids])


def reconsider(db: Connection, identity_ids: Collection[int], *, always: bool = False) -> None:
    """Queue stored identities again, and void what a running matcher has worked out so far."""
    if identity_ids or always:
        take_positions(db, "matching", 1)
    enqueue(db, identity_ids)


def announce(db: Connection, identity_ids: Collection[int]) -> None:
    """Let search-index writers know that the person, username or team of these has changed."""
    positions = take_positions(db, "people", len(identity_ids)) if identity_ids else ()
    rows = [{"which": each, "changed": at} for each, at in zip(identity_ids, positions, strict=True)]
    execute_many(db, update(identities).where(identities.c.id == bindparam("which")), rows)


def drop_empty(db: Connection, person_ids: Iterable[str]) -> None:
    for ids in batched(person_ids, IN_CLAUSE_SIZE):
        db.execute(delete(people).where(people.c.id.in_(ids), ~exists().where(identities.c.person_id == people.c.id)))
