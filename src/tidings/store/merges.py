"""The identities whose person has changed, for writers that have already passed their events on."""

from itertools import batched

from sqlalchemy import Connection, select

from tidings.model import Author
from tidings.store.database import IN_CLAUSE_SIZE
from tidings.store.tables import events, identities, people, sources


def following(db: Connection, after: int, last: int, limit: int) -> tuple[list[Author], int]:
    """The first of them past a position, and the position to go on from."""
    changed = identities.c.changed
    in_range = changed > after, changed <= last
    reached = db.scalar(select(changed).where(*in_range).order_by(changed).offset(limit - 1).limit(1)) or last
    query = select(people.c.id, people.c.username, identities.c.name, identities.c.email).select_from(identities)
    query = query.join(people, people.c.id == identities.c.person_id).where(changed > after, changed <= reached)
    return [Author(*row) for row in db.execute(query)], max(reached, after)


def events_to_rewrite(db: Connection, after: int, reached: int, last: int) -> list[int]:
    """The positions, up to `last`, of the events whose person or project changed between two positions."""
    positions: list[int] = []
    for column, table in (events.c.author_id, identities), (events.c.source_id, sources):
        changed = db.scalars(select(table.c.id).where(table.c.changed > after, table.c.changed <= reached)).all()
        for some in batched(changed, IN_CLAUSE_SIZE):
            positions += db.scalars(select(events.c.position).where(column.in_(some), events.c.position <= last))
    return positions
