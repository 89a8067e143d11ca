"""Replacing a source's stored events and item versions, outside of a poll's batches."""

from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection

from tidings import people
from tidings.fetching.code_digest import compute_code_digest
from tidings.model import Item, Transformer
from tidings.people.forgotten import Eraser, Watch
from tidings.store import Store, artifact_names, batches, items, leases, set_aside
from tidings.store.batches import Arrival, Key, Plan, Rederivation
from tidings.store.documents import Document
from tidings.store.leases import Lease
from tidings.text import to_json


class Rewriter:
    """Writes under `lease`. Only events whose published fields change move in the log."""

    def __init__(self, store: Store, lease: Lease, transformer: Transformer) -> None:
        self._store = store
        self._lease = lease
        self._transformer = transformer
        self._watch = Watch(store, lease.source.url)

    def replace_events(
        self, rederivations: Mapping[Key, Rederivation], before_commit: Callable[[Connection, Eraser | None], None]
    ) -> Plan:
        """Derive the events of `rederivations` and store them, in one transaction with what `before_commit` writes."""
        store, lease, code_digest = self._store, self._lease, compute_code_digest(type(self._transformer))
        while True:
            with store.reading() as db:
                eraser = self._watch.current(db)
                plan = batches.plan(db, lease.source_id, lease.source.name, rederivations, self._transformer, eraser)
            plan.artifacts_added_at = artifact_names.add_ahead(store, lease.source_id, lease.job_id, plan.artifacts)
            notes = eraser.erase_notes(plan.set_aside) if eraser else plan.set_aside
            with store.writing() as db:
                if self._watch.is_outdated(db):  # `people forget` has rewritten rows since they were read
                    continue
                leases.renew_or_raise(db, lease)
                batches.apply(db, plan, lease.full_passes)
                people.register(db, plan.identities())
                set_aside.save_notes(db, lease.source_id, notes, code_digest)
                before_commit(db, eraser)
                return plan

    def replace_versions(self, document: Document, versions: Sequence[Item]) -> None:
        """Replace all of a document's versions, and its events with theirs."""

        def write_versions(db: Connection, eraser: Eraser | None) -> None:
            erased = map(eraser.item, versions) if eraser else versions  # the originals still name forgotten people
            bodies = [items.encode(to_json(item), item) for item in erased]
            items.replace_versions(db, self._lease.source_id, {document.id: bodies})

        digest = Arrival.of(versions[-1], self._transformer).digest
        self.replace_events({(versions[-1].category, document.key): Rederivation(versions, digest)}, write_versions)
