"""One job: poll one source from its checkpoint, and store what comes. Every engine runs this."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import msgspec

from tidings.credentials import redact
from tidings.errors import Interrupted, LeaseLost, RetryAt, StoreError, explain
from tidings.fetching import Backend, Context, pacing, registry
from tidings.fetching.code_digest import compute_code_digest
from tidings.jobs import journal as journals
from tidings.jobs import policy
from tidings.jobs.batch import Batch
from tidings.jobs.bug_detection import PollCounts, find_bug, find_stable_bug, get_error_streak
from tidings.jobs.derivation import update_events
from tidings.jobs.sources import add_found
from tidings.model import Checkpoint, Counts, Found, Journal, Outcome
from tidings.store import Store, leases, set_aside, sources
from tidings.store.leases import Ending, Lease
from tidings.store.recordings import StoreArchive
from tidings.text import one_line

log = logging.getLogger(__name__)


def run_job(
    store: Store, lease: Lease, stop: threading.Event, counts: Counts, host: Callable[[str], pacing.Host] = pacing.host
) -> Outcome:
    """Run a job to its end and give up its lease. It never raises: whatever happens is in the outcome."""
    context = Context(data_folder=store.folder, patient=False, stop=stop, counts=counts, host=host)
    with journals.keeping() as journal:
        try:
            return _poll(store, lease, context, journal)
        except Exception as error:
            outcome = convert_error(error, counts)
            with suppress(LeaseLost, StoreError), store.writing() as db:  # failing that, the lease runs out
                leases.finish(db, lease, *_ending(lease, outcome, journal))
            return outcome


def _poll(store: Store, lease: Lease, context: Context, journal: Journal) -> Outcome:
    source, checkpoint = lease.source, lease.checkpoint
    backend = registry.load(source.type)(**source.options | store.vault.open(lease.secrets))
    update_events(store, lease, backend, context, force=lease.reread)
    summary = set_aside.Summary()
    if lease.has_set_aside:
        with store.reading() as db:
            summary = set_aside.get_summary(db, lease.source_id)
    is_time = lease.seconds_since_full_pass > backend.seconds_between_full_passes and not lease.in_full_pass
    if lease.reread or is_time or _has_untried_records(backend, summary):
        lease = lease.rereading()
        if checkpoint is not None:
            checkpoint = msgspec.to_builtins(backend.rewind(backend.decode_checkpoint(checkpoint)))
    since = source.schedule.replay_since
    recording = backend.recording(context, checkpoint) if since is None else None
    batch = Batch(store, lease, backend, checkpoint, context.counts, recording)
    if since is None:
        steps = backend.steps(replace(context, memory=batch, record=batch.record if recording else None), checkpoint)
    else:
        replayed = backend.changed(context).replayed(since, StoreArchive(store))
        steps = (step for step in replayed if not isinstance(step, Checkpoint | Found))
    outcome = Outcome("finished", context.counts)
    try:
        with closing(steps):
            for step in steps:
                if isinstance(step, Found):
                    add_found(store, source, lease.secrets, step)
                batch.add(step)
                journals.note(journal, step)
                if context.stop.is_set():
                    raise Interrupted
    except Exception as error:
        outcome = convert_error(error, context.counts)
    if outcome.status in ("finished", "deferred"):
        outcome = _fail_on_bug(store, lease, backend, batch, outcome, summary.error_count)
    batch.commit(_ending(lease, outcome, journal))  # what was read before a failure is as good as any
    return outcome


def _fail_on_bug(
    store: Store, lease: Lease, backend: Backend[Any, Any], batch: Batch, outcome: Outcome, earlier_error_count: int
) -> Outcome:
    """Return `outcome`, or a failure if the errors that the source's records raised point to a bug."""
    message = find_stable_bug(batch.stable_errors, outcome.counts.read)
    if not message and (earlier_error_count or batch.has_set_aside()):
        batch.commit()
        error_streak = _update_error_streak(store, lease, batch, outcome.counts, earlier_error_count)
        with store.reading() as db:
            message = find_bug(db, lease.source_id, backend, error_streak)
    if not message:
        return outcome
    if outcome.status == "finished" and backend.rereads_set_aside_records:
        batch.rewind_past_errors()
    return Outcome("failed", outcome.counts, one_line(redact(message)), outcome.resume_at)


def _update_error_streak(store: Store, lease: Lease, batch: Batch, counts: Counts, earlier_error_count: int) -> int:
    with store.reading() as db:
        error_count = set_aside.get_summary(db, lease.source_id).error_count
    poll = PollCounts(
        success_count=counts.read + counts.filtered - batch.failed_item_count,
        error_count=batch.error_count,
        new_error_count=max(error_count - earlier_error_count, 0),
    )
    error_streak = get_error_streak(min(lease.error_streak, earlier_error_count), poll)
    if error_streak != lease.error_streak:
        with store.writing() as db:
            leases.renew_or_raise(db, lease)
            sources.set_error_streak(db, lease.source_id, error_streak)
    return error_streak


def _has_untried_records(backend: Backend[Any, Any], summary: set_aside.Summary) -> bool:
    """Return True if other code has set aside records that only a full pass gives to the present code."""
    return backend.rereads_set_aside_records and any(
        digest != compute_code_digest(type(backend)) for digest in summary.unstored_code_digests
    )


def _ending(lease: Lease, outcome: Outcome, journal: Journal) -> Ending:
    delay = policy.delay_after(outcome, lease.source.every, lease.failures, time.time())
    return Ending(outcome, delay, policy.halt_after(outcome, lease.source.schedule, lease.failures, lease.age), journal)


def convert_error(error: Exception, counts: Counts) -> Outcome:
    """Return the outcome of a job that `error` ended."""
    if isinstance(error, Interrupted):
        return Outcome("stopped", counts)
    message = one_line(redact(explain(error)))
    if isinstance(error, RetryAt):
        return Outcome("deferred", counts, message, error.time)
    log.debug("The poll failed", exc_info=error)
    return Outcome("failed", counts, message)
