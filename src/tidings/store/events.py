"""Reading the event log: by position for followers, and by time for people."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from sqlalchemy import Connection, select

from tidings.model import Author, Filter, Identity, NamedArtifact, PublishedEvent
from tidings.store import log
from tidings.store.database import last_position
from tidings.store.encoding import content_id
from tidings.store.keyed import AnyRow, with_keys
from tidings.store.selection import Selection
from tidings.store.tables import EventState, events, identities, people, sources
from tidings.times import iso

MAX_PAGE_BYTES = 16 << 20  # a page of huge events is cut short, and `next` says where

_ROWS = select(*events.c["position", "id", "source_id", "state", "body_id", "size"])
_SOURCES = select(*sources.c["id", "name", "project"])
_PEOPLE = select(identities.c.id, people.c.id, people.c.username).join(people, people.c.id == identities.c.person_id)


class Page(Struct):
    events: list[PublishedEvent]
    next: int


def head(db: Connection) -> int:
    """The last position given out."""
    return last_position(db, "events")


def following(db: Connection, wanted: Filter, after: int, limit: int) -> Page:
    """The first events past a position, tombstones included. A reader who goes on from `next` misses none."""
    last = head(db)
    positions = Selection.of(db, wanted).between(db, after, last, limit, descending=False)
    rows = _rows(db, positions)
    kept = _within_budget(rows)
    if len(kept) < len(rows):
        return Page(_publish(db, kept), kept[-1].position)
    return Page(_publish(db, rows), positions[-1] if len(positions) == limit else max(last, after))


def last_logged(db: Connection, wanted: Filter, after: int, limit: int) -> Page:
    """The events at the end of the log, last first, tombstones included."""
    last = head(db)
    positions = Selection.of(db, wanted).between(db, after, last, limit, descending=True)
    return Page(_publish(db, _within_budget(_rows(db, positions))), max(last, after))


def latest(db: Connection, wanted: Filter, limit: int) -> list[PublishedEvent]:
    """The current events by time, newest first."""
    return at_positions(db, Selection.of(db, wanted).latest(db, limit))


def at_positions(db: Connection, positions: Sequence[int]) -> list[PublishedEvent]:
    """In the order given, less those that have moved since."""
    return _publish(db, _rows(db, positions))


def by_id(db: Connection, event_id: bytes) -> PublishedEvent | None:
    return next(iter(_publish(db, db.execute(_ROWS.where(events.c.id == event_id)).all())), None)


def chronological(db: Connection, wanted: Filter) -> Iterator[PublishedEvent]:
    """All the current events, oldest first."""
    query = Selection.of(db, wanted).in_order(_ROWS)
    for rows in db.execute(query.execution_options(yield_per=500)).partitions():
        yield from _publish(db, rows)


def _rows(db: Connection, positions: Sequence[int]) -> list[AnyRow]:
    found = {row.position: row for row in with_keys(db, _ROWS, events.c.position, positions)}
    return [found[position] for position in positions if position in found]


def _within_budget(rows: Sequence[AnyRow]) -> Sequence[AnyRow]:
    size = 0
    for count, row in enumerate(rows, 1):
        size += row.size
        if size > MAX_PAGE_BYTES:
            return rows[:count]
    return rows


def _publish(db: Connection, rows: Sequence[AnyRow]) -> list[PublishedEvent]:
    if not rows:
        return []
    bodies = list(log.read(db, [row.body_id for row in rows]))
    authors = _authors(db, {each for body in bodies for each in (body.event.author, *body.event.participants) if each})
    named = with_keys(db, _SOURCES, sources.c.id, {row.source_id for row in rows})
    origins = {source_id: (name, project) for source_id, name, project in named}
    published = []
    for (position, event_id, source_id, state, *_), body in zip(rows, bodies, strict=True):
        event, withdrawn = body.event, state != EventState.CURRENT
        published.append(
            PublishedEvent(
                position=position,
                id=event_id.hex(),
                type=event.type,
                source=origins[source_id][0],
                project=origins[source_id][1],
                item=body.item_uuid,
                title=event.title,
                link=event.link,
                time=iso(event.time),
                content="" if withdrawn else event.content,
                author=authors.get(event.author) if event.author else None,
                participants=[authors[each] for each in event.participants if each in authors],
                artifacts=[NamedArtifact(each.kind, each.name) for each in event.artifacts],
                thread=event.thread,
                branch=event.branch,
                withdrawn=withdrawn,
            )
        )
    return published


def _authors(db: Connection, wanted: set[Identity]) -> dict[Identity, Author]:
    """Each identity with the person it belongs to now, so that a merge applies to the past."""
    by_id = {content_id(identity): identity for identity in wanted}
    return {
        by_id[identity_id]: Author(person, username, by_id[identity_id].name, by_id[identity_id].email)
        for identity_id, person, username in with_keys(db, _PEOPLE, identities.c.id, by_id)
    }
