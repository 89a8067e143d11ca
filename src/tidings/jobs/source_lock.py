"""Holding a source's lease without running a job, so that no poll writes meanwhile."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from tidings.jobs.holder import Holder
from tidings.store import Store, leases
from tidings.store.leases import Lease
from tidings.workers import TimerProcWorker

log = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.2


@contextmanager
def lock_source(store: Store, name: str) -> Iterator[Lease]:
    """Wait for the lease of the source `name`, which may be paused or removed, and hold it until the block ends."""
    with closing(Holder(store)) as holder:
        if (lease := _try_acquire_lease(store, name, holder)) is None:
            log.info("%s: waiting for the poll that another process is running", name)
        while lease is None:
            time.sleep(_POLL_INTERVAL_SECONDS)
            lease = _try_acquire_lease(store, name, holder)
        with _hold_lease(store, lease):
            yield lease


@contextmanager
def try_lock_source(store: Store, name: str) -> Iterator[Lease | None]:
    """Like `lock_source`, but yield None at once if another holder has the lease."""
    with closing(Holder(store)) as holder:
        lease = _try_acquire_lease(store, name, holder)
        with _hold_lease(store, lease) if lease else nullcontext():
            yield lease


def _try_acquire_lease(store: Store, name: str, holder: Holder) -> Lease | None:
    holder.release_the_dead()
    with store.writing() as db:
        return leases.lock_source(db, name, holder.name)


@contextmanager
def _hold_lease(store: Store, lease: Lease) -> Iterator[None]:
    renewer = _LeaseRenewer(store, lease)
    renewer.start()
    try:
        yield
    finally:
        renewer.stop()
        renewer.join()
        with store.writing() as db:
            leases.unlock_source(db, lease)


class _LeaseRenewer(TimerProcWorker):
    def __init__(self, store: Store, lease: Lease) -> None:
        super().__init__("lease renewer", {"interval": leases.LEASE_SECONDS / 4})
        self._store = store
        self._lease = lease

    def main_func(self) -> None:
        with self._store.writing() as db:
            leases.renew(db, [self._lease.job_id])
