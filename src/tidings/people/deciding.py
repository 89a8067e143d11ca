"""What users decide about people. Each decision is kept, and binds the matcher from then on."""

import time
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise, product

import msgspec
from sqlalchemy import Connection, delete, select, update

from tidings.errors import UsageError
from tidings.people import naming, placing
from tidings.people.declarations import Declaration, claiming
from tidings.people.directory import Person, find, parse_identity_id, require
from tidings.people.matching import match
from tidings.people.profiles import Profile
from tidings.people.rows import Known, announce, drop_empty, known, reconsider
from tidings.store import Store, bulk
from tidings.store.encoding import indexable
from tidings.store.tables import identities, people
from tidings.store.tables.who import decisions


def merge(store: Store, kept: str, *others: str) -> Person:
    """Make several people one. The first keeps their id and username, and their settings where these disagree."""
    with store.writing() as db:
        keeper = require(db, kept)
        for other in {
            each.id: each for each in (require(db, name) for name in others) if each.id != keeper.id
        }.values():
            staying, joining = _members(db, keeper), _members(db, other)
            if _configured(db, staying, "username") and _configured(db, joining, "username"):
                raise _ruled_by_config(f"{keeper.username} and {other.username} are two people")
            _undecide(db, staying, joining)
            _decide(db, [(_root(keeper), _root(other))], same=True)
            _move(db, joining, keeper.id)
            db.execute(update(identities).where(identities.c.id == _root(other)).values(tied_to=_root(keeper)))
            drop_empty(db, [other.id])
        chosen = db.scalar(select(people.c.username_chosen).where(people.c.id == keeper.id))
        username = keeper.username if chosen else ""
        _set(db, keeper, Profile(username=username, team=keeper.team, organization=keeper.organization))
    return _outcome(store, _root(keeper))


def dismiss(store: Store, first: str, second: str) -> None:
    """Say that two people are not one, so that they are never joined or suggested again."""
    with store.writing() as db:
        one, other = require(db, first), require(db, second)
        if one == other:
            raise UsageError(f"{first!r} and {second!r} are one person; split them instead")
        _decide(db, product(_ids(one), _ids(other)), same=False)
        reconsider(db, [_root(one), _root(other)])
    match(store)


def split(store: Store, identity_ids: Collection[str]) -> Person:
    """Make some of a person's identities a person of their own, for good. That person is returned."""
    with store.writing() as db:
        leaving = _of_one_person(db, identity_ids)
        _part(db, leaving)
    return _outcome(store, leaving[0].id)


def undo(store: Store, *identity_ids: str) -> Person:
    """Undo the merges that brought these identities: they leave for good, with all that are tied through them."""
    with store.writing() as db:
        leaving = _of_one_person(db, identity_ids)
        if any(each.tied_to is None for each in leaving):
            raise UsageError("the others were merged into that identity, so there is nothing to undo; name one of them")
        members = known(db, identities.c.person_id, [leaving[0].person_id])
        for above in leaving:
            leaving += [each for each in members if each.tied_to == above.id and each not in leaving]
        _part(db, leaving)
    return _outcome(store, leaving[0].id)


def describe(
    store: Store,
    name_or_id: str,
    *,
    username: str | None = None,
    name: str | None = None,
    team: str | None = None,
    organization: str | None = None,
    bot: bool | None = None,
) -> Person:
    """Set what is given. An empty team or organization removes it."""
    texts = {"name": name, "team": team, "organization": organization}
    texts = {field: text and indexable(text.strip()) for field, text in texts.items()}
    with store.writing() as db:
        person = require(db, name_or_id)
        for field, value in {"username": username, "bot": bot, **texts}.items():
            if value is not None and _configured(db, _members(db, person), field):
                raise _ruled_by_config(f"the {field} of {person.username} is set")
        if username is not None:
            username = naming.chosen_username(username)
            if (find(db, username) or person).id != person.id:
                raise UsageError(f"the username {username!r} is somebody else's; merge the two if they are one person")
        _set(db, person, msgspec.convert({"username": username, "bot": bot, **texts}, Profile))
    return _outcome(store, _root(person))


def _set(db: Connection, person: Person, profile: Profile) -> None:
    own = _ids(person)
    earlier = sorted((each.profile for each in _members(db, person) if each.profile), key=lambda each: each["time"])
    said = {field: value for each in (*earlier, profile.said(), {"time": time.time()}) for field, value in each.items()}
    db.execute(update(identities).where(identities.c.id.in_(own)).values(profile=said))
    reconsider(db, own)


def _part(db: Connection, leaving: Sequence[Known]) -> None:
    staying = [each for each in known(db, identities.c.person_id, [leaving[0].person_id]) if each not in leaving]
    if not staying:
        raise UsageError("those are all of the person's identities, so there is nobody to split them from")
    if any(each.joins for each in _configured(db, staying) & _configured(db, leaving)):
        raise _ruled_by_config("these identities are joined")
    # Those who were merged by hand through an identity that leaves stay merged.
    cut_off = _undecide(db, staying, leaving)
    _decide(db, product((each.id for each in staying), (each.id for each in leaving)), same=False)
    _decide(db, pairwise(cut_off), same=True)
    _decide(db, pairwise(each.id for each in leaving), same=True)
    # Settings that both sides have were made for the person who stays.
    shared = [each.id for each in leaving if any(each.profile == other.profile for other in staying)]
    db.execute(update(identities).where(identities.c.id.in_(shared)).values(profile=None))
    db.execute(update(identities).where(identities.c.id == leaving[0].id).values(tied_to=None, reason=None))
    _move(db, leaving, placing.found(db, leaving[0]))


def _move(db: Connection, members: Iterable[Known], person_id: str) -> None:
    ids = [each.id for each in members]
    db.execute(update(identities).where(identities.c.id.in_(ids)).values(person_id=person_id))
    announce(db, ids)
    reconsider(db, ids)


def _decide(db: Connection, pairs: Iterable[tuple[int, int]], *, same: bool) -> None:
    bulk.overwrite(db, decisions, [(*each, same) for pair in pairs for each in (pair, pair[::-1])])


def _undecide(db: Connection, these: Sequence[Known], those: Sequence[Known]) -> list[int]:
    """Drop the decisions between two sides, and give the identities of the first that were merged across."""
    first, second = [each.id for each in these], [each.id for each in those]
    across = decisions.c.identity_id.in_(first), decisions.c.other_id.in_(second)
    merged = db.scalars(select(decisions.c.identity_id).where(*across, decisions.c.same).distinct()).all()
    db.execute(delete(decisions).where(*across))
    db.execute(delete(decisions).where(decisions.c.identity_id.in_(second), decisions.c.other_id.in_(first)))
    return sorted(merged)


def _configured(db: Connection, members: Sequence[Known], field: str | None = None) -> set[Declaration]:
    """The config's declarations about one person's identities, or only those that set a field."""
    person = db.execute(select(people).where(people.c.id == members[0].person_id)).one()
    declared = {each for some in claiming(db, members, {person.id: person.username}).values() for each in some}
    return {each for each in declared if each.configured and field in (None, *each.profile.said())}


def _ruled_by_config(fact: str) -> UsageError:
    return UsageError(f"{fact} in tidings.toml, so change it there")


def _members(db: Connection, person: Person) -> list[Known]:
    return known(db, identities.c.person_id, [person.id])


def _ids(person: Person) -> list[int]:
    return [int(each.id, 16) for each in person.identities]


def _root(person: Person) -> int:
    return _ids(person)[0]


def _of_one_person(db: Connection, identity_ids: Iterable[str]) -> list[Known]:
    found = [_identity(db, each) for each in dict.fromkeys(identity_ids)]
    if len({each.person_id for each in found}) != 1:
        raise UsageError("name identities of one person")
    return found


def _identity(db: Connection, identity_id: str) -> Known:
    number = parse_identity_id(identity_id)
    for found in known(db, identities.c.id, [number] if number else []):
        return found
    raise UsageError(f"there is no identity {identity_id!r}; `tidings people show WHO` lists a person's")


def _outcome(store: Store, identity_id: int) -> Person:
    match(store)
    with store.reading() as db:
        return require(db, _identity(db, f"{identity_id:016x}").person_id)
