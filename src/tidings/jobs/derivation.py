"""Bringing a source's stored events up to date with its retriever's code. This reads only the store."""

import logging
from typing import Any

from sqlalchemy import Connection

from tidings.errors import TidingsError
from tidings.fetching import Backend, Context
from tidings.fetching.code_digest import compute_code_digest
from tidings.jobs.rewriting import Rewriter
from tidings.store import Store, rebuilds, set_aside
from tidings.store.leases import Lease, RebuildState
from tidings.store.set_aside import Summary
from tidings.store.tables import EventState, ItemState

log = logging.getLogger(__name__)


def needs_rebuild(retriever: type[Backend[Any, Any]], state: RebuildState) -> bool:
    """Return True if an earlier `events_version` derived the source's events, or a rebuild is unfinished."""
    return state.events_version < retriever.events_version or state.rebuild_position is not None


def needs_retry(retriever: type[Backend[Any, Any]], summary: Summary) -> bool:
    """Return True if other code than the present one has set aside any of the source's stored items."""
    return any(digest != compute_code_digest(retriever) for digest in summary.stored_code_digests)


def update_events(
    store: Store, lease: Lease, backend: Backend[Any, Any], context: Context, *, force: bool = False
) -> None:
    """Derive the events of all items again if needed or if `force` is set, or else retry the set-aside items.

    Changes are added to `context.counts`.
    """
    retriever, stored_version = type(backend), lease.rebuild.events_version
    if stored_version > backend.events_version and not force:
        raise TidingsError(
            f"its events have events_version {stored_version}, but this process has loaded {backend.events_version}; "
            "restart it, or run `tidings rebuild` after a downgrade"
        )
    if force or needs_rebuild(retriever, lease.rebuild):
        _rebuild_events(store, lease, backend, context)
    elif lease.has_set_aside:
        with store.reading() as db:
            summary = set_aside.get_summary(db, lease.source_id)
        # A fix outside of the digested code, such as installing a library, must also end a failure.
        if needs_retry(retriever, summary) or (lease.failures and summary.stored_error_count):
            _derive_pages(store, lease, backend, context, None)


def _rebuild_events(store: Store, lease: Lease, backend: Backend[Any, Any], context: Context) -> None:
    """Resume an unfinished rebuild that the same code began, or else start from the first item."""
    state = RebuildState(lease.rebuild.events_version, 0, compute_code_digest(type(backend)))
    if state.rebuild_code_digest == lease.rebuild.rebuild_code_digest:
        state = lease.rebuild
    with store.reading() as db:
        context.counts.expected = rebuilds.count_items(db, lease.source_id, excluded_state=ItemState.WITHDRAWN)
    if context.counts.expected and state.events_version < backend.events_version:
        log.info("%s: deriving events again from the stored items", lease.source.name)
    _derive_pages(store, lease, backend, context, state)


def _derive_pages(
    store: Store, lease: Lease, backend: Backend[Any, Any], context: Context, rebuild: RebuildState | None
) -> None:
    """Derive the events of all items past the position in `rebuild`, or without it of the set-aside items."""
    counts, rewriter = context.counts, Rewriter(store, lease, backend)
    position = (rebuild and rebuild.rebuild_position) or 0

    def save_position(db: Connection, _: object) -> None:
        if rebuild:
            rebuilds.save_state(db, lease.source_id, rebuild._replace(rebuild_position=position))

    def save_completion(db: Connection, _: object) -> None:
        rebuilds.save_state(db, lease.source_id, RebuildState(backend.events_version))
        set_aside.delete_outdated(db, lease.source_id, compute_code_digest(type(backend)))

    while True:
        context.sleep(0)
        with store.reading() as db:
            page = rebuilds.read_page(db, lease.source_id, backend, position, only_set_aside=rebuild is None)
        if page is None:
            break
        position = page.position
        plan = rewriter.replace_events(page.rederivations, save_position)
        counts.read += len(page.rederivations)
        counts.events += len(plan.entries(EventState.CURRENT))
        counts.withdrawn += len(plan.entries(EventState.WITHDRAWN))
        counts.set_aside += plan.count_newly_set_aside()
    rewriter.replace_events({}, save_completion)
    counts.read, counts.expected = 0, None  # from here on, these count what the poll reads
