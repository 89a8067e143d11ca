"""Updating sources' events outside of their polls: on demand, and for sources that are not polled after an upgrade."""

import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tidings.credentials import REDACTED
from tidings.errors import LeaseLost, TidingsError
from tidings.fetching import Backend, Context, registry
from tidings.fetching.options import declared
from tidings.jobs.bug_detection import find_bug
from tidings.jobs.derivation import needs_rebuild, needs_retry, update_events
from tidings.jobs.engine import Report
from tidings.jobs.run import convert_error
from tidings.jobs.source_lock import lock_source, try_lock_source
from tidings.model import Counts, Outcome, Source
from tidings.store import Store, rebuilds, set_aside
from tidings.store.leases import Lease
from tidings.store.rebuilds import SourceState
from tidings.store.tables import ItemState
from tidings.workers import TimerProcWorker

log = logging.getLogger(__name__)


def rebuild_source(store: Store, name: str, counts: Counts) -> Outcome:
    """Derive all events of the source `name` again, once no poll of it is running."""
    while True:
        with suppress(LeaseLost), lock_source(store, name) as lease:  # pausing or editing a source revokes its lease
            return _update_source(store, lease, Context(counts=counts), force=True)


def update_outdated_sources(
    store: Store, stop: threading.Event, excluded_names: frozenset[str] = frozenset()
) -> Iterator[tuple[str, Outcome]]:
    """Update each outdated source that no job holds. Yield its name and the outcome."""
    with store.reading() as db:
        states = rebuilds.list_states(db)
    for source in states:
        if source.name in excluded_names or stop.is_set() or not _needs_update(store, source):
            continue
        with suppress(LeaseLost), try_lock_source(store, source.name) as lease:
            outcome = lease and _update_source(store, lease, Context(stop=stop), force=False)
            if outcome and outcome.status != "stopped":
                yield source.name, outcome


class Rebuilder(TimerProcWorker):
    """Applies an upgrade to stored events when the server starts, however long a source's next poll takes to come."""

    interval = 600

    def __init__(self, store: Store, report: Report) -> None:
        super().__init__("rebuilder")
        self._store = store
        self._report = report

    def main_func(self) -> None:
        for name, outcome in update_outdated_sources(self._store, self.stopping):
            self._report(name, outcome)


def _needs_update(store: Store, source: SourceState) -> bool:
    try:
        retriever = registry.load(source.type)
    except TidingsError as error:  # polls and `doctor` report this, unless the source is removed
        log.debug("The events of %s are not updated: %s", source.name, error)
        return False
    if source.rebuild.events_version > retriever.events_version:  # another process has loaded later code
        return False
    is_outdated = needs_rebuild(retriever, source.rebuild)
    if not (is_outdated or source.has_set_aside):
        return False
    with store.reading() as db:
        is_outdated = is_outdated or needs_retry(retriever, set_aside.get_summary(db, source.id))
        return is_outdated and rebuilds.count_items(db, source.id, excluded_state=ItemState.WITHDRAWN, limit=1) > 0


def _update_source(store: Store, lease: Lease, context: Context, *, force: bool) -> Outcome:
    try:
        backend = _create_offline_backend(lease.source)
        update_events(store, lease, backend, context, force=force)
        with store.reading() as db:
            message = find_bug(db, lease.source_id, backend, lease.error_streak)
    except LeaseLost:
        raise
    except Exception as error:
        return convert_error(error, context.counts)
    return Outcome("failed" if message else "finished", context.counts, message)


def _create_offline_backend(source: Source) -> Backend[Any, Any]:
    """Create the retriever without credentials, which events do not need and a removed source no longer has."""
    retriever = registry.load(source.type)
    required_secrets = [
        name for name, option in declared(retriever.options_type).items() if option.secret and option.required
    ]
    return retriever(**source.options | dict.fromkeys(required_secrets, REDACTED))
