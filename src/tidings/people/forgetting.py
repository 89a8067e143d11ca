"""Erasing a person from all that is stored. If this is cut short, running it again finishes it."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, tuple_, update

from tidings.errors import UsageError
from tidings.model import Alias, Exchange, Identity
from tidings.people import addresses, arrivals, declaring, dropping, forgotten
from tidings.people.declarations import Declaration, claiming
from tidings.people.directory import require
from tidings.people.forgotten import Eraser
from tidings.people.masking import Mask, Masked
from tidings.people.matching import match
from tidings.people.rows import Known, known
from tidings.store import (
    Store,
    artifact_names,
    bodies,
    bulk,
    items,
    log,
    memory,
    overwriting,
    recordings,
    set_aside,
    tables,
)
from tidings.store.database import take_positions
from tidings.store.encoding import unpack
from tidings.store.keyed import AnyRow, Query
from tidings.store.log import Entry
from tidings.store.set_aside import Note
from tidings.store.tables import aliases, events, identities, item_versions, replies, who
from tidings.text import to_json

_ROWS_AT_ONCE = 200


class Erased(NamedTuple):
    pseudonym: str
    items: int
    events: int
    configured: bool  # whether tidings.toml still names the person


def forget(store: Store, name_or_id: str) -> Erased:
    """Put a pseudonym in place of a person's names, addresses and logins, now and in every later poll."""
    match(store)
    with store.reading() as db:
        person = require(db, name_or_id)
        members = known(db, identities.c.person_id, [person.id])
        if all((each.email or "").endswith(f"@{addresses.PSEUDONYM_HOST}") for each in members):
            raise UsageError(f"{person.username} is forgotten already")
        declared = {each for some in claiming(db, members, {person.id: person.username}).values() for each in some}
        spellings = [each.identity for each in members] + _only_declared(db, members, declared)
        spellings += [Identity("", person.name)] if " " in (person.name or "") else []
        earlier = [each for each in forgotten.load(db, store.vault) if members[0].identity in each.identities]
        pseudonym = earlier[0].pseudonym if earlier else f"forgotten-{secrets.randbelow(10**8):08}"
        spellings = list(dict.fromkeys([*spellings, *(each for before in earlier for each in before.identities)]))
        masked = Masked(pseudonym, spellings, _namesakes(db, person.id, spellings))
    with _rewriting(store) as db:
        sealed = store.vault.seal(to_json(masked).decode())
        bulk.overwrite(db, who.forgotten, [(pseudonym, sealed)])

    sweep = _Sweep(store)
    erased = Erased(pseudonym, sweep.items(), sweep.events(), any(each.configured for each in declared))
    sweep.memory()
    sweep.erase_job_messages()
    sweep.raw_cache()
    sweep.people(declared)
    match(store)
    artifact_names.drop_unused(store)
    overwriting.overwrite_deleted(store)
    return erased


def _only_declared(db: Connection, members: Sequence[Known], declared: set[Declaration]) -> list[Identity]:
    """The spellings that a .mailmap, an import or the config gives the person, whether or not an event has them."""
    own = {each.own_address for each in members} - {None}
    rows = db.execute(select(aliases).where(aliases.c.proper_address.in_(own)))
    found = [Identity("", row.name or None, each) for row in rows for each in (row.address, row.proper_address)]
    return found + [Identity("", each.name, each.email, each.login) for one in declared for each in one.selectors]


def _namesakes(db: Connection, person_id: str, spellings: list[Identity]) -> list[Identity]:
    mask = Mask([Masked("someone", spellings)])
    own = {text.lower() for each in spellings for text in (each.email, each.username) if text}
    others = select(*identities.c["realm", "name", "email", "username"]).where(identities.c.person_id != person_id)
    return [
        Identity(*row)
        for row in db.execute(others)
        if (row.username or addresses.is_personal((row.email or "").lower()))
        and not addresses.is_relayed(row.name or "")
        and (row.email or "").lower() not in own
        and mask.identity(Identity(*row)) != Identity(*row)
    ]


@contextmanager
def _rewriting(store: Store) -> Iterator[Connection]:
    """A transaction after which running jobs work out their batches again."""
    with store.writing() as db:
        take_positions(db, "erasing", 1)
        yield db


class _Sweep:
    """Looks through each table with no lock held, and rewrites what it finds in short transactions."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.reading() as db:
            mask = Mask(forgotten.load(db, store.vault))
            urls = db.execute(select(tables.sources.c.id, tables.sources.c.url)).all()
        self._anywhere = Eraser(mask)
        self._erasers = defaultdict(lambda: self._anywhere, {key: Eraser(mask, url) for key, url in urls})
        self._may_touch = mask.may_touch
        self._sources: set[int] = set()  # those in which the person was found

    def items(self) -> int:
        owner = tables.items.c
        versions = select(item_versions, owner.key).join(tables.items, owner.id == item_versions.c.item_id)
        found = defaultdict(set)
        for db, rows in self._pages(versions, item_versions.c.position):
            for row, body in _with_bodies(db, rows):
                if self._version(row, body) != body:
                    found[row.source_id].add(row.item_id)
        for source_id, item_ids in found.items():
            for ids in batched(sorted(item_ids), _ROWS_AT_ONCE // 4):
                with _rewriting(self._store) as db:
                    rows = db.execute(versions.where(owner.id.in_(ids)).order_by(item_versions.c.position)).all()
                    rewritten = defaultdict(list)
                    for row, body in _with_bodies(db, rows):
                        rewritten[row.item_id].append(self._version(row, body))
                    items.replace_versions(db, source_id, rewritten)
        self._sources.update(found)
        return sum(map(len, found.values()))

    def _version(self, row: AnyRow, body: bytes) -> bytes:
        if not self._may_touch(body.decode()):
            return body
        item = items.decode(body, row.key)
        erased = self._erasers[row.source_id].item(item)
        return body if erased is item else items.encode(to_json(erased), erased)

    def events(self) -> int:
        found = defaultdict(list)
        for db, rows in self._pages(select(*events.c["position", "id", "source_id", "body_id"]), events.c.position):
            for row, body in zip(rows, log.read(db, [row.body_id for row in rows]), strict=True):
                if self._erasers[row.source_id].event(body.event) is not body.event:
                    found[row.source_id].append(row.id)
        for source_id, event_ids in found.items():
            for ids in batched(event_ids, _ROWS_AT_ONCE // 4):
                with _rewriting(self._store) as db:
                    old = sorted(log.find(db, events.c.id.in_(ids)), key=lambda row: row.position)
                    new = [(row.item_id, self._entry(source_id, row.entry)) for row in old]
                    log.replace(db, source_id, old, new)
                    arrivals.register(db, (each for _, entry in new for each in entry.identities()))
                    artifact_names.add(db, source_id, log.touched_by(entry for _, entry in new))
        self._sources.update(found)
        return sum(map(len, found.values()))

    def _entry(self, source_id: int, entry: Entry) -> Entry:
        return Entry.of(entry.id, self._erasers[source_id].event(entry.event), entry.item_uuid, entry.state)

    def memory(self) -> None:
        kept = tables.memory.c
        for row in self._walk(select(tables.memory), kept.source_id, kept.name):
            eraser, this = self._erasers[row.source_id], (kept.source_id == row.source_id, kept.name == row.name)
            if (eraser.text(row.name), eraser.blob(row.value)) != (row.name, row.value):
                with _rewriting(self._store) as db:
                    for value in db.scalars(delete(tables.memory).where(*this).returning(kept.value)).all():
                        memory.put(db, row.source_id, {eraser.text(row.name): eraser.blob(value)})
        noted = tables.set_aside.c
        for row in self._walk(select(tables.set_aside), noted.source_id, noted.place):
            notes = {row.place: Note(row.reason, row.cause, row.is_stored)}
            if (erased := self._erasers[row.source_id].erase_notes(notes)) != notes:
                with self._store.writing() as db:
                    set_aside.save_notes(db, row.source_id, {row.place: None} | erased, row.code_digest)

    def erase_job_messages(self) -> None:
        """An error message or a job's log may quote a record."""
        jobs, sources = tables.jobs.c, tables.sources.c
        for source_id, column in (
            (jobs.source_id, jobs.message),
            (jobs.source_id, jobs.journal),
            (sources.id, sources.last_message),
        ):
            key = column.table.c.id
            for row_id, owner_id, value in self._walk(select(key, source_id.label("owner_id"), column), key):
                if (erased := self._erasers[owner_id].erase_value(value)) != value:
                    with self._store.writing() as db:
                        db.execute(update(column.table).where(key == row_id).values({column: erased}))

    def raw_cache(self) -> None:
        """Replies may be compressed or encoded, so every recording of a source that knows the person goes."""
        recorded = tables.recordings.c
        recordings.drop(self._store, recorded.source_id.in_(self._sources))
        query = select(replies, recorded.source_id).join(tables.recordings, recorded.job_id == replies.c.job_id)
        for row in self._walk(query, replies.c.job_id, replies.c.number, at_once=10):
            if self._erasers[row.source_id].is_in_reply(unpack(row.body, Exchange).reply.body):
                recordings.drop(self._store, recorded.job_id == row.job_id)

    def people(self, declared: set[Declaration]) -> None:
        with self._store.reading() as db:
            listed = defaultdict(list)
            for row in db.execute(select(aliases)):
                listed[row.source_id].append(Alias(row.name, row.address, row.proper_address))
            everyone = db.execute(select(*identities.c["id", "realm", "name", "email", "username"]))
            named = [key for key, *parts in everyone if self._anywhere.is_named(Identity(*parts))]
        for source_id, entries in listed.items():
            if len(left := [each for each in entries if not self._anywhere.is_in_alias(each)]) < len(entries):
                with self._store.writing() as db:
                    arrivals.declare_aliases(db, source_id, left)
        with self._store.writing() as db:
            declaring.remove(db, map(declaring.declaration_id, declared))
            dropping.drop(db, named)

    def _walk(self, query: Query, *key: ColumnElement[Any], at_once: int = _ROWS_AT_ONCE) -> Iterator[AnyRow]:
        return (row for _, rows in self._pages(query, *key, at_once=at_once) for row in rows)

    def _pages(
        self, query: Query, *key: ColumnElement[Any], at_once: int = _ROWS_AT_ONCE
    ) -> Iterator[tuple[Connection, Sequence[AnyRow]]]:
        page = query = query.order_by(*key).limit(at_once)
        while True:
            with self._store.reading() as db:
                yield db, (rows := db.execute(page).all())
            if len(rows) < at_once:
                return
            page = query.where(tuple_(*key) > tuple(rows[-1]._mapping[each] for each in key))


def _with_bodies(db: Connection, rows: Sequence[AnyRow]) -> Iterator[tuple[AnyRow, bytes]]:
    return zip(rows, bodies.get(db, [row.body_id for row in rows]), strict=True)
