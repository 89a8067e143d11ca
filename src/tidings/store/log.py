"""Writing the event log. It has one row for each event, which moves to the end when a published field changes."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Table, select

from tidings.model import Artifact, Event, Identity
from tidings.store import bodies, bulk, dialects, references, search, tallies
from tidings.store.database import take_positions
from tidings.store.encoding import content_id, digest, indexable
from tidings.store.tables import EventState, event_artifacts, events
from tidings.store.tables.log import anchors, mentions, renames
from tidings.text import to_json


class Body(Struct, array_like=True):
    event: Event
    item_uuid: str | None


_decode = msgspec.json.Decoder(Body).decode
_id_of = lru_cache(8192)(content_id)  # the same people and files come again and again


class Entry(NamedTuple):
    """An event with all that is costly about writing it worked out, so that this happens outside the lock."""

    id: bytes
    state: EventState
    event: Event
    item_uuid: str | None
    body: bytes
    text: str
    artifacts: dict[int, Artifact]
    author_id: int  # 0 for nobody
    mentions: set[int]
    anchors: set[int]
    renames: list[tuple[Artifact, Artifact]]

    @classmethod
    def of(cls, event_id: bytes, event: Event, item_uuid: str | None, state: EventState = EventState.CURRENT) -> Entry:
        # Reading it back checks a retriever's types here, where one bad event harms nothing else.
        return cls.decoded(event_id, state, to_json(Body(event, item_uuid)))

    @classmethod
    def decoded(cls, event_id: bytes, state: EventState, body: bytes) -> Entry:
        event, item_uuid = msgspec.structs.astuple(_decode(body))
        return cls(
            event_id,
            state,
            event,
            item_uuid,
            body,
            search.searchable_text(event),
            {_id_of(artifact): artifact for artifact in event.artifacts},
            _id_of(event.author) if event.author else 0,
            _mentioned(event),
            {each.key for each in references.answered_by(event)},
            references.renamed(event),
        )

    def identities(self) -> Iterable[Identity]:
        return filter(None, (self.event.author, *self.event.participants))

    def withdrawn(self) -> Entry:
        return self._replace(state=EventState.WITHDRAWN)

    def purged(self) -> Entry:
        return Entry.of(self.id, Event(type=self.event.type, title="", time=self.event.time), None, EventState.PURGED)


class Logged(NamedTuple):
    position: int
    item_id: int | None
    body_id: int
    entry: Entry


def event_id(source_name: str, *key: object) -> bytes:
    """A source's ids begin alike, so that a batch touches few pages of their index however large the store is."""
    return _start_of_ids(source_name) + digest((source_name, *key))[3:]


@lru_cache(256)
def _start_of_ids(source_name: str) -> bytes:
    return digest(source_name)[:3]


def touched_by(entries: Iterable[Entry]) -> dict[int, Artifact]:
    return {key: artifact for entry in entries for key, artifact in entry.artifacts.items()}


def read(db: Connection, body_ids: Sequence[int]) -> Iterator[Body]:
    return map(_decode, bodies.get(db, body_ids))


def find(db: Connection, condition: ColumnElement[bool]) -> list[Logged]:
    rows = db.execute(select(*events.c["position", "item_id", "body_id", "id", "state"]).where(condition)).all()
    stored = bodies.get(db, [row.body_id for row in rows])
    return [
        Logged(position, item_id, body_id, Entry.decoded(event_id, EventState(state), body))
        for (position, item_id, body_id, event_id, state), body in zip(rows, stored, strict=True)
    ]


def replace(
    db: Connection,
    source_id: int,
    old: Sequence[Logged],
    new: Sequence[tuple[int | None, Entry]],
    body_ids: Sequence[int] = (),
    kept_positions: Mapping[bytes, int] = frozendict(),
) -> None:
    """Take rows out of the log and append entries, each with the id of its item. The caller names their artifacts.

    `body_ids` is for one who has also stored the entries' bodies, beside those of their items. An entry whose id is in
    `kept_positions` takes the position of its old row, so followers do not receive it again.
    """
    if not old and not new:
        return
    signed = [(row.entry, -1) for row in old] + [(entry, 1) for _, entry in new]
    stream_ids = tallies.stream_ids(db, source_id, {entry.event.type for entry, _ in signed})
    if old:
        _remove(db, old)
    if new:
        body_ids = body_ids or bodies.put(db, bodies.packed([entry.body] for _, entry in new))
        _append(db, source_id, stream_ids, new, body_ids, kept_positions)
    changes = Counter[tuple[int, int, int]]()
    for entry, sign in signed:
        if entry.state == EventState.CURRENT:
            changes[tallies.day_of(entry.event.time), stream_ids[entry.event.type], entry.author_id] += sign
    tallies.count(db, source_id, changes)


def _mentioned(event: Event) -> set[int]:
    """Whoever a mail or ticket is addressed to counts as mentioned. A commit's committer does not."""
    addressed = () if event.type in references.COMMITS else event.participants[: references.MOST_REFERENCES]
    return {*(each.key for each in references.made_by(event)), *map(_id_of, addressed)}


def _side_rows(placed: Iterable[tuple[int, Entry]]) -> dict[Table, list[tuple[object, ...]]]:
    """What the entries at these positions have in the tables that lead to them."""
    rows: list[list[tuple[Any, ...]]] = [[], [], [], []]
    touches, mentioned, anchored, renamed = rows
    for position, entry in placed:
        time, state = entry.event.time, int(entry.state)
        touches += [(each, time, position, state, entry.author_id) for each in entry.artifacts]
        if state == EventState.CURRENT:
            mentioned += [(key, time, position) for key in entry.mentions]
            anchored += [(key, time, position) for key in entry.anchors]
            renamed += [(position, _id_of(old), _id_of(new), time, indexable(old.name)) for old, new in entry.renames]
    return dict(zip((event_artifacts, mentions, anchors, renames), map(sorted, rows), strict=True))


def _remove(db: Connection, rows: Sequence[Logged]) -> None:
    bulk.delete(db, events, [(row.position,) for row in rows])
    for table, values in _side_rows((row.position, row.entry) for row in rows).items():
        bulk.delete(db, table, [each[: len(table.primary_key)] for each in values])
    bodies.erase(db, (row.body_id for row in rows))
    dialects.unindex_text(db, sorted((row.position, row.entry.text) for row in rows))


def _append(
    db: Connection,
    source_id: int,
    stream_ids: dict[str, int],
    entries: Sequence[tuple[int | None, Entry]],
    body_ids: Sequence[int],
    kept_positions: Mapping[bytes, int],
) -> None:
    new_positions = iter(take_positions(db, "events", len(entries) - len(kept_positions)))
    positions = [kept_positions.get(entry.id) or next(new_positions) for _, entry in entries]
    rows = []
    for position, (item_id, entry), body_id in zip(positions, entries, body_ids, strict=True):
        event = entry.event
        origin = source_id, stream_ids[event.type], item_id
        facts = event.time, entry.author_id or None, event.branch and indexable(event.branch)
        touched = struct.pack(f"<{len(entry.artifacts)}q", *entry.artifacts)
        rows.append((position, entry.id, *origin, int(entry.state), *facts, body_id, len(entry.body), touched))
    bulk.insert(db, events, rows)
    placed = sorted((position, entry) for position, (_, entry) in zip(positions, entries, strict=True))
    for table, values in _side_rows(placed).items():
        bulk.insert(db, table, values)
    tallies.note_times(db, [(position, entry.event.time) for position, entry in placed])
    dialects.index_text(db, [(position, entry.text) for position, entry in placed])
