"""Storing a batch of items. `plan` does the thinking with no lock held; `apply` only writes."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple, Protocol

from sqlalchemy import Connection, select

from tidings.credentials import redact
from tidings.errors import MALFORMED, TidingsError
from tidings.model import Artifact, Event, Identity, Item, Transformer, Withdrawal
from tidings.store import artifact_names, bodies, bulk, items, log, tables
from tidings.store.database import IN_CLAUSE_SIZE, take_positions
from tidings.store.encoding import digest
from tidings.store.keyed import AnyRow
from tidings.store.log import Entry, Logged
from tidings.store.set_aside import Cause, Note
from tidings.store.tables import EventState, ItemState
from tidings.store.tables.log import IS_PURGED
from tidings.store.transforming import derive_events, has_different_events, is_published_alike
from tidings.text import to_json

logger = logging.getLogger(__name__)

Key = tuple[str, str]  # an item's category and key

# A purge leaves tombstones, which belong to no item, and whose ids come back if the source is added again.
_ANY_PURGED = select(tables.events.c.position).where(IS_PURGED).limit(1)


class Eraser(Protocol):
    """Takes forgotten people out. What holds nothing of them comes back as the same object."""

    def item(self, item: Item) -> Item: ...

    def event(self, event: Event) -> Event: ...


class Arrival(NamedTuple):
    """An item that a poll has just yielded."""

    item: Item
    envelope: bytes
    digest: bytes
    stable_error: str | None = None
    """What `Transformer.stable` raised. The digest is then of all of the item's data."""

    @classmethod
    def of(cls, item: Item, transformer: Transformer) -> Arrival:
        envelope = to_json(item)
        try:
            return cls(item, envelope, digest(transformer.stable(item)))
        except (TidingsError, *MALFORMED) as error:
            logger.debug("Any change to %s will make a new version", item.key, exc_info=True)
            return cls(item, envelope, digest(item.data), repr(error))

    def erased(self, eraser: Eraser) -> Arrival:
        """The digest stays that of what the service said, so that erasing makes no new version."""
        item = eraser.item(self.item)
        return self if item is self.item else Arrival(item, to_json(item), self.digest)


class Rederivation(NamedTuple):
    """A request to derive a stored item's events again. It makes no new version."""

    versions: Sequence[Item]
    """Oldest first: the last two, or all if the transformer keeps earlier events."""
    digest: bytes


type BatchStep = Arrival | Withdrawal | Rederivation


class _Change(NamedTuple):
    key: Key
    stored: AnyRow | None
    state: ItemState
    digest: bytes
    version: bytes | None  # the body of a new version, if there is one
    entries: list[Entry]
    seen: int | None = None  # the last full pass that came across the item, if that is not the present one

    def bodies(self) -> list[bytes]:
        return [entry.body for entry in self.entries] + ([self.version] if self.version else [])


@dataclass
class Plan:
    """What a batch changes. It stays true for as long as its job holds the source's lease."""

    source_id: int
    changes: list[_Change] = field(default_factory=list)
    replaced: list[Logged] = field(default_factory=list)
    packs: list[bodies.Pack] = field(default_factory=list)
    kept_positions: dict[bytes, int] = field(default_factory=dict)  # of events whose published fields stay the same
    set_aside: dict[str, Note | None] = field(default_factory=dict)
    artifacts: dict[int, Artifact] = field(default_factory=dict)
    artifacts_added_at: int | None = None  # what `artifact_names.add_ahead` gave

    def versions(self) -> int:
        return sum(change.version is not None for change in self.changes)

    def count_newly_set_aside(self) -> int:
        """Count the items that give no events, except versions that were already set aside."""
        return sum(
            bool(change.version or not change.stored or change.stored.state != ItemState.SET_ASIDE)
            for change in self.changes
            if change.state == ItemState.SET_ASIDE
        )

    def entries(self, state: EventState) -> list[Entry]:
        return [entry for change in self.changes for entry in change.entries if entry.state == state]

    def identities(self) -> list[Identity]:
        return list(dict.fromkeys(each for entry in self.entries(EventState.CURRENT) for each in entry.identities()))


def plan(
    db: Connection,
    source_id: int,
    source_name: str,
    batch: Mapping[Key, BatchStep],
    transformer: Transformer,
    eraser: Eraser | None = None,
) -> Plan:
    result = Plan(source_id)
    known = _stored(db, source_id, list(batch))
    news = {key: step for key, step in batch.items() if _is_news(step, known.get(key))}
    if eraser:
        news |= {key: step.erased(eraser) for key, step in news.items() if isinstance(step, Arrival)}
    logged: defaultdict[int | None, list[Logged]] = defaultdict(list)
    for ids in batched([known[key].id for key in news if key in known], IN_CLAUSE_SIZE):
        for row in log.find(db, tables.events.c.item_id.in_(ids)):
            logged[row.item_id].append(row)

    def plan_events(key: Key, versions: Sequence[Item], *, is_whole_history: bool) -> tuple[ItemState, list[Entry]]:
        """Return the item's new state and the entries to append. If derivation fails, its events stay as they are."""
        rows = logged[known[key].id] if key in known else []
        # `people forget` masks an event's key and keeps its id, so the id cannot always be computed again.
        ids_by_key = {row.entry.event.key: row.entry.id for row in sorted(rows, key=lambda row: -row.entry.state)}
        try:
            after = {}
            for event in derive_events(transformer, versions, is_whole_history=is_whole_history):
                event_id = ids_by_key.get(event.key) or log.event_id(source_name, *key, event.key)
                after[event_id] = Entry.of(event_id, eraser.event(event) if eraser else event, versions[-1]["uuid"])
        except Exception as error:
            logger.debug("No events for %s", key, exc_info=True)
            reason = redact(f"stored, but it gives no events: {error!r}")
            result.set_aside[" ".join(key)] = Note(reason, Cause.from_exception(error), is_stored=True)
            return ItemState.SET_ASIDE, []
        if transformer.keeps_earlier_events and not is_whole_history:
            rows = [row for row in rows if row.entry.id in after]
        entries = _moves(rows, after)
        if rows and entries:
            result.kept_positions |= _find_kept_positions(rows, entries)
        return ItemState.CURRENT, entries

    for key, step in news.items():
        stored = known.get(key)
        if stored and stored.state == ItemState.SET_ASIDE:
            result.set_aside[" ".join(key)] = None
        if isinstance(step, Arrival):
            is_whole_history = not stored or stored.state != ItemState.CURRENT
            history = _read_history(db, stored, transformer)
            # Events must follow from stored versions alone, or a rebuild would undo what this arrival changes.
            is_version = (
                not stored or stored.digest != step.digest or has_different_events(transformer, history, step.item)
            )
            versions = [*history, step.item] if is_version else history
            state, entries = plan_events(key, versions, is_whole_history=is_whole_history)
            version = items.encode(step.envelope, step.item) if is_version else None
            result.changes.append(_Change(key, stored, state, step.digest, version, entries))
        elif stored and isinstance(step, Rederivation):
            state, entries = plan_events(key, step.versions, is_whole_history=True)
            if entries or (state, step.digest) != (stored.state, stored.digest):
                result.changes.append(_Change(key, stored, state, step.digest, None, entries, stored.seen))
        elif stored:
            entries = _moves(logged[stored.id], {})
            result.changes.append(_Change(key, stored, ItemState.WITHDRAWN, stored.digest, None, entries))

    moving = {entry.id for change in result.changes for entry in change.entries}
    result.replaced = [row for rows in logged.values() for row in rows if row.entry.id in moving]
    if moving and db.scalar(_ANY_PURGED):
        for ids in batched(moving, IN_CLAUSE_SIZE):
            result.replaced += log.find(db, tables.events.c.id.in_(ids) & IS_PURGED)
    result.packs = bodies.packed(change.bodies() for change in result.changes)
    result.artifacts = log.touched_by(result.entries(EventState.CURRENT))
    return result


def apply(db: Connection, planned: Plan, full_pass: int) -> None:
    if not planned.changes:
        return
    positions = iter(take_positions(db, "items", planned.versions()))
    stored_bodies = iter(bodies.put(db, planned.packs))
    item_rows, version_rows, body_ids = [], [], []
    entries: list[tuple[int | None, Entry]] = []
    for (category, key), stored, state, content_digest, version, moves, seen in planned.changes:
        latest = stored.latest if stored and version is None else next(positions)
        item_id = stored.id if stored else latest
        last_pass = full_pass if seen is None else seen
        item_rows.append((item_id, planned.source_id, category, key, content_digest, latest, int(state), last_pass))
        entries += [(item_id, entry) for entry in moves]
        body_ids += [next(stored_bodies) for _ in moves]
        if version is not None:
            version_rows.append((latest, planned.source_id, item_id, next(stored_bodies)))
    bulk.overwrite(db, tables.items, item_rows)
    bulk.insert(db, tables.item_versions, version_rows)
    if planned.artifacts_added_at is None or planned.artifacts_added_at != artifact_names.drops(db):
        artifact_names.add(db, planned.source_id, planned.artifacts)
    log.replace(db, planned.source_id, planned.replaced, entries, body_ids, planned.kept_positions)


def _stored(db: Connection, source_id: int, keys: Sequence[Key]) -> dict[Key, AnyRow]:
    columns = tables.items.c
    return {
        (category, row.key): row
        for category in {category for category, _ in keys}
        for row in db.execute(
            select(tables.items).where(
                columns.source_id == source_id,
                columns.category == category,
                columns.key.in_([key for kind, key in keys if kind == category]),
            )
        )
    }


def _is_news(step: BatchStep, stored: AnyRow | None) -> bool:
    if isinstance(step, Withdrawal):
        return stored is not None and stored.state != ItemState.WITHDRAWN
    if isinstance(step, Rederivation):
        return stored is not None
    return stored is None or stored.digest != step.digest or stored.state != ItemState.CURRENT


def _read_history(db: Connection, stored: AnyRow | None, transformer: Transformer) -> list[Item]:
    """Return the stored versions that deriving an arrival's events needs, oldest first."""
    if stored is None:
        return []
    # An edit needs only its `previous`. An item that is not current may be derived from its stored versions again.
    max_versions = 1 if stored.state == ItemState.CURRENT else None if transformer.keeps_earlier_events else 2
    (history,) = items.read_histories(db, [stored.id], max_versions)
    return items.decode_history(history, stored.key)


def _find_kept_positions(rows: Sequence[Logged], entries: Sequence[Entry]) -> dict[bytes, int]:
    """Return the positions of the `rows` whose replacements in `entries` look the same to a reader."""
    replacements = {entry.id: entry for entry in entries}
    return {
        old.id: position
        for position, _, _, old in rows
        if (new := replacements.get(old.id)) and new.state == old.state and is_published_alike(old.event, new.event)
    }


def _moves(before: Sequence[Logged], after: Mapping[bytes, Entry]) -> list[Entry]:
    """The entries to append so that an item's events go from `before` to `after`."""
    standing = {row.entry.id: row.entry for row in before if row.entry.state == EventState.CURRENT}
    changed = [
        entry
        for event_id, entry in after.items()
        if event_id not in standing or standing[event_id].event != entry.event
    ]
    return changed + [entry.withdrawn() for event_id, entry in standing.items() if event_id not in after]
