"""Telling a bug from malformed records, when both raise exceptions such as `KeyError` and `TypeError`.

Malformed records are a minority, and do not change how the code handles other records. A bug usually breaks one of
these two rules.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from tidings.errors import MIN_SYSTEMATIC_ERRORS, format_bug, is_systematic
from tidings.fetching import Backend
from tidings.model import Item
from tidings.store import rebuilds, set_aside
from tidings.store.set_aside import Cause
from tidings.store.tables import ItemState
from tidings.store.transforming import derive_events

_CONTROL_ITEM_COUNT = 5


class PollCounts(NamedTuple):
    """The results of the records of one poll."""

    success_count: int
    error_count: int
    new_error_count: int
    """The errors of records that were not set aside before the poll."""


def get_error_streak(earlier_streak: int, poll: PollCounts) -> int:
    """Return the number of new errors since the last poll in which at least half of the records succeeded."""
    return 0 if poll.success_count >= max(poll.error_count, 1) else earlier_streak + poll.new_error_count


def find_bug(db: Connection, source_id: int, backend: Backend[Any, Any], error_streak: int) -> str | None:
    """Return an error message if the errors that the source's records raised point to a bug in `backend`."""
    if (example := set_aside.get_most_severe_error(db, source_id)) is None:
        return None
    record, cause = example
    summary = set_aside.get_summary(db, source_id)
    item_count = rebuilds.count_items(db, source_id, excluded_state=ItemState.SET_ASIDE, limit=summary.error_count)
    is_bug = (
        cause == Cause.BUG
        or is_systematic(summary.stored_error_count, item_count)
        or min(error_streak, summary.error_count) >= (MIN_SYSTEMATIC_ERRORS if item_count else 1)
        or _is_regression(backend, rebuilds.read_newest_histories(db, source_id, _CONTROL_ITEM_COUNT), record.reason)
    )
    return format_bug(summary.error_count, f"{record.where}: {record.reason}") if is_bug else None


def find_stable_bug(stable_errors: Counter[str], item_count: int) -> str | None:
    """Return an error message if `Backend.stable` raised an error for each of a poll's `item_count` items."""
    if stable_errors.total() < max(item_count, MIN_SYSTEMATIC_ERRORS):
        return None
    return format_bug(stable_errors.total(), f"stable() raised {next(iter(stable_errors))}")


def _is_regression(backend: Backend[Any, Any], histories: Sequence[Sequence[Item]], reason: str) -> bool:
    """Return True if every item in `histories`, which earlier code has read, raises the type of error in `reason`."""

    def reproduce_error(history: Sequence[Item]) -> bool:
        try:
            list(derive_events(backend, history, is_whole_history=False))
            for hook in backend.metadata_id, backend.metadata_updated_on, backend.search_fields:
                hook(history[-1].data)
        except Exception as error:
            return type(error).__name__ in reason
        return False

    return bool(histories) and all(map(reproduce_error, histories))
