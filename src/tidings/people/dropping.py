"""Dropping identities, with all that the matcher keeps about them."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, exists, select

from tidings.people.matching import match
from tidings.people.neighbourhood import clues_of, name_words_of
from tidings.people.rows import drop_empty, known, reconsider, with_values
from tidings.people.traits import traits_of
from tidings.store import Store, bulk, log
from tidings.store.database import last_position
from tidings.store.encoding import content_id
from tidings.store.tables import events, identities
from tidings.store.tables.who import clues, decisions, name_words, suggestions, unmatched

_AT_ONCE = 300


def drop_unused(store: Store) -> None:
    """Drop the identities that no event names any more, and the people who are left with none."""
    with store.reading() as db:
        unused = set(db.scalars(select(identities.c.id).where(~exists().where(events.c.author_id == identities.c.id))))
    read = 0
    while unused:
        with store.reading() as db:
            read = _strike_named(db, unused, read)
        with store.writing() as db:
            read = _strike_named(db, unused, read)  # a poll may have named one meanwhile
            drop(db, [unused.pop() for _ in range(min(len(unused), _AT_ONCE))])
    match(store)


def _strike_named(db: Connection, unused: set[int], after: int) -> int:
    """Participants are only in the events' bodies. Gives the position up to which those were read."""
    last = last_position(db, "events")
    query = select(events.c.body_id).where(events.c.position.between(after + 1, last))
    for body_ids in db.scalars(query.execution_options(yield_per=500)).partitions():
        for body in log.read(db, body_ids):
            unused.difference_update(content_id(each) for each in (body.event.author, *body.event.participants) if each)
    return last


def drop(db: Connection, identity_ids: Collection[int]) -> None:
    members = known(db, identities.c.id, identity_ids)
    traits = {each.id: traits_of(each.identity, each.own_address) for each in members}
    bulk.delete(db, clues, list(clues_of(members, traits)))
    bulk.delete(db, name_words, list(name_words_of(traits.values())))
    decided = [
        (one, other) for one, other, _ in with_values(db, select(decisions), decisions.c.identity_id, identity_ids)
    ]
    bulk.delete(db, decisions, [*decided, *(pair[::-1] for pair in decided)])
    for column in suggestions.c.identity_id, suggestions.c.other_id, unmatched.c.identity_id, identities.c.id:
        db.execute(delete(column.table).where(column.in_(identity_ids)))
    person_ids = {each.person_id for each in members}
    drop_empty(db, person_ids)
    # The matcher counts their names again, ties them anew, and may part them.
    reconsider(db, [each.id for each in known(db, identities.c.person_id, person_ids)], always=True)
