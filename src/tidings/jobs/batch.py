"""Gathering what a poll yields, and committing it in batches."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy

import msgspec

from tidings import people
from tidings.fetching.code_digest import compute_code_digest
from tidings.model import (
    Aliases,
    Checkpoint,
    Counts,
    Exchange,
    Item,
    Journal,
    Json,
    RecordError,
    Recording,
    Recovered,
    Seen,
    SetAside,
    Step,
    Transformer,
    Withdrawal,
)
from tidings.people.forgotten import Eraser, Watch
from tidings.store import Store, artifact_names, batches, items, leases, memory, recordings, set_aside, tables
from tidings.store.batches import Arrival
from tidings.store.encoding import pack, unpack
from tidings.store.leases import Ending, Lease
from tidings.store.set_aside import Cause, Note
from tidings.store.tables import EventState

# These keep the write lock short, and bound what a crash makes the next job read again.
MAX_ITEMS = 500
MAX_BYTES = 2 << 20
# A checkpoint ends the batch, unless they come so thick that committing would be most of the work.
WORTH_A_COMMIT = 20
WORTH_A_COMMIT_SECONDS = 0.05

_KEYS_AT_ONCE = 5000
_WITHDRAWAL_BYTES = 10_000  # a guess at the text that it moves in the index


class Batch:
    """A job's uncommitted work. It is also the poll's `Memory`, which sees that work as if it were stored."""

    def __init__(
        self,
        store: Store,
        lease: Lease,
        transformer: Transformer,
        checkpoint: Json | None,
        counts: Counts,
        recording: Recording | None,
    ) -> None:
        self._store = store
        self._lease = lease
        self._transformer = transformer
        self._checkpoint = self._first_checkpoint = checkpoint
        self.stable_errors = Counter[str]()
        """How often `Transformer.stable` raised each error."""
        self.error_count = 0
        """How many records raised an unexpected exception."""
        self.failed_item_count = 0
        """How many of those did so after the poll had yielded them as items."""
        self._has_unstored_errors = False
        self._counts = counts
        self._recording = recording
        self._replies: list[bytes] = []
        self._replies_lock = threading.Lock()  # a retriever may make requests from several threads
        self._recorded = False
        self._final_plan: tuple[batches.Plan, Eraser | None] | None = None
        self._first = True
        self._watch = Watch(store, lease.source.url)
        self._begin()

    def _begin(self) -> None:
        self._changes: dict[batches.Key, Arrival | Withdrawal] = {}
        self._seen: set[batches.Key] = set()
        self._values: dict[str, bytes] = {}
        self._set_aside: dict[str, Note | None] = {}
        self._aliases: Aliases | None = None
        self._size = 0
        self._began = time.monotonic()

    def add(self, step: Step) -> None:
        if isinstance(step, Checkpoint):
            self._checkpoint = msgspec.to_builtins(step)
            if len(self._changes) >= WORTH_A_COMMIT or time.monotonic() - self._began >= WORTH_A_COMMIT_SECONDS:
                self.commit()
            return
        # Committing before a step, not after it, lets a checkpoint join the items that it follows.
        if self._size >= MAX_BYTES or len(self._changes) + len(self._seen) + len(self._set_aside) >= MAX_ITEMS:
            self.commit()
        if isinstance(step, Item):
            self._arrive(step)
        elif isinstance(step, Withdrawal):
            self._change((step.category, step.key), step)
            self._size += _WITHDRAWAL_BYTES
        elif isinstance(step, Seen):
            self._seen.add((step.category, step.key))
        elif isinstance(step, SetAside):
            self._add_note(step)
        elif isinstance(step, Recovered):
            self._set_aside[step.where] = None
        elif isinstance(step, Aliases):
            self._aliases = step

    def _arrive(self, item: Item) -> None:
        key = item.category, item.key
        try:
            arrival = Arrival.of(item, self._transformer)
        except (TypeError, ValueError, RecursionError, msgspec.EncodeError) as error:
            self._add_note(RecordError(" ".join(key), f"it cannot be written as JSON: {type(error).__name__}"))
            self.failed_item_count += 1
            self._seen.add(key)
            self._counts.set_aside += 1
        else:
            self._change(key, arrival)
            self._size += len(arrival.envelope)
            if arrival.stable_error:
                self.stable_errors[arrival.stable_error] += 1
            if self._lease.has_set_aside:  # an earlier poll may have failed to read this record
                self._set_aside.setdefault(" ".join(key), None)

    def _add_note(self, record: SetAside) -> None:
        self._set_aside[record.where] = Note(record.reason, Cause.from_step(record), is_stored=False)
        if isinstance(record, RecordError):
            self.error_count += 1
            self._has_unstored_errors = True

    def rewind_past_errors(self) -> None:
        """Restore the job's first checkpoint if a record raised an error and was not stored, to read it again."""
        if self._has_unstored_errors:
            self._checkpoint = self._first_checkpoint

    def _change(self, key: batches.Key, change: Arrival | Withdrawal) -> None:
        pending = self._changes.get(key)
        if isinstance(pending, Arrival) and isinstance(change, Arrival) and pending.digest == change.digest:
            return
        if pending:  # each version of an item is worked out from the one stored before it
            self.commit()
        self._changes[key] = change

    def record(self, exchange: Exchange) -> None:
        if not self._recording:
            return
        body = pack(exchange)
        with self._replies_lock:
            self._replies.append(body)
            self._size += len(body)

    def commit(self, ending: Ending | None = None) -> None:
        """Store the batch with its checkpoint, or none of it. With an `ending`, it is the job's last."""
        while not self._try_commit(ending):
            pass

    def has_set_aside(self) -> bool:
        """Return True if this job has set aside any record. No step may be added afterwards.

        It derives the pending items' events to find out, and keeps them for the next commit.
        """
        self._final_plan = plan, _ = self._plan_changes()
        return bool(self._counts.set_aside or any(plan.set_aside.values()))

    def _plan_changes(self) -> tuple[batches.Plan, Eraser | None]:
        source_id, name = self._lease.source_id, self._lease.source.name
        with self._store.reading() as db:
            eraser = self._watch.current(db)
            return batches.plan(db, source_id, name, self._changes, self._transformer, eraser), eraser

    def _try_commit(self, ending: Ending | None) -> bool:
        """False if `people forget` wrote meanwhile. It alone changes a source's rows without the lease."""
        lease = self._lease
        (plan, eraser), self._final_plan = self._final_plan or self._plan_changes(), None
        plan.artifacts_added_at = artifact_names.add_ahead(self._store, lease.source_id, lease.job_id, plan.artifacts)
        counts = copy(self._counts)
        counts.stored += plan.versions()
        counts.events += len(plan.entries(EventState.CURRENT))
        counts.withdrawn += len(plan.entries(EventState.WITHDRAWN))
        counts.set_aside += plan.count_newly_set_aside()
        identities = plan.identities()
        with self._replies_lock:
            # A poll that brings nothing new is not worth replaying, so its replies wait until it does.
            worthwhile = self._recorded or counts.stored or sum(map(len, self._replies)) >= MAX_BYTES
            replies = list(self._replies) if self._recording and worthwhile else None
        values, notes = self._values, self._set_aside | plan.set_aside
        aliases = self._aliases.entries if self._aliases else None
        if eraser:
            values = {eraser.text(name): eraser.blob(value) for name, value in values.items()}
            notes = eraser.erase_notes(notes)
            ending = ending and _erase_ending(ending, eraser)
            aliases = aliases and [each for each in aliases if not eraser.is_in_alias(each)]
            if self._recording and self._is_about_forgotten(eraser, replies or ()):
                recordings.drop(self._store, tables.recordings.c.job_id == lease.job_id)
                self._recording, replies = None, list(self._replies)

        code_digest = compute_code_digest(type(self._transformer)) if any(notes.values()) else ""
        with self._store.writing() as db:
            if self._watch.is_outdated(db):
                return False
            leases.advance(db, lease, self._checkpoint, counts)
            if lease.reread and self._first:
                set_aside.delete_unstored(db, lease.source_id)
            if lease.in_full_pass:
                items.note_seen(db, lease.source_id, self._seen.union(self._changes), lease.full_passes)
            batches.apply(db, plan, lease.full_passes)
            if aliases is not None:
                people.declare_aliases(db, lease.source_id, aliases)
            people.register(db, identities)
            memory.put(db, lease.source_id, values)
            set_aside.save_notes(db, lease.source_id, notes, code_digest)
            if self._recording and replies is not None:
                complete = ending is not None and ending.outcome.status == "finished"
                recording = msgspec.structs.replace(self._recording, complete=complete)
                recordings.extend(db, lease.source_id, lease.job_id, recording, replies)
            if ending:
                leases.finish(db, lease, *ending)

        for name in counts.__struct_fields__:
            setattr(self._counts, name, getattr(counts, name))
        with self._replies_lock:
            del self._replies[: len(replies or ())]
        failed_count = sum(note.cause != Cause.REJECTED for note in plan.set_aside.values() if note)
        self.error_count += failed_count
        self.failed_item_count += failed_count
        self._recorded, self._first = replies is not None, False
        self._begin()
        return True

    def _is_about_forgotten(self, eraser: Eraser, replies: Iterable[bytes]) -> bool:
        arrivals = (each for each in self._changes.values() if isinstance(each, Arrival))
        return bool(replies or self._recorded) and (
            any(each.erased(eraser) is not each for each in arrivals)
            or any(eraser.is_in_reply(unpack(body, Exchange).reply.body) for body in replies)
        )

    # The poll's memory

    def keys(self, category: str) -> Iterator[str]:
        return self._keys(category, None)

    def unseen(self, category: str) -> Iterator[str]:
        return self._keys(category, self._lease.full_passes) if self._lease.in_full_pass else iter(())

    def _keys(self, category: str, unseen_by: int | None) -> Iterator[str]:
        if self._changes or self._seen:
            self.commit()
        after = ""
        while True:
            with self._store.reading() as db:
                keys = items.keys_after(db, self._lease.source_id, category, after, _KEYS_AT_ONCE, unseen_by)
            yield from keys
            if len(keys) < _KEYS_AT_ONCE:
                return
            after = keys[-1]

    def item(self, category: str, key: str) -> Item | None:
        if isinstance(pending := self._changes.get((category, key)), Arrival):
            return pending.item
        with self._store.reading() as db:
            return items.latest(db, self._lease.source_id, category, key)

    def item_under(self, category: str, prefix: str) -> Item | None:
        keys = [key for kind, key in self._changes if key.startswith(prefix) and kind == category]
        if not keys:
            with self._store.reading() as db:
                keys += items.keys_after(db, self._lease.source_id, category, prefix, 1)
        return self.item(category, keys[0]) if keys and keys[0].startswith(prefix) else None

    def get(self, name: str) -> bytes | None:
        if name in self._values:
            return self._values[name]
        with self._store.reading() as db:
            return memory.get(db, self._lease.source_id, self._watch.stored_name(name))

    def get_many(self, names: Iterable[str]) -> dict[str, bytes]:
        wanted = set(names)
        with self._store.reading() as db:
            asked = {self._watch.stored_name(name): name for name in wanted}
            stored = {asked[name]: value for name, value in memory.get_many(db, self._lease.source_id, asked).items()}
        return stored | {name: self._values[name] for name in wanted & self._values.keys()}

    def put(self, name: str, value: bytes) -> None:
        self._values[name] = value
        self._size += len(name) + len(value)


def _erase_ending(ending: Ending, eraser: Eraser) -> Ending:
    """Mask forgotten people in the job's message and log, which may quote a record."""
    outcome = msgspec.structs.replace(ending.outcome, message=eraser.erase_value(ending.outcome.message))
    journal = msgspec.convert(eraser.erase_value(msgspec.to_builtins(ending.journal)), Journal | None)
    return ending._replace(outcome=outcome, journal=journal)
