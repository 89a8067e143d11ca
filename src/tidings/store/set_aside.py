"""The records that a source has set aside, with the reason and the cause of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, delete, func, select

from tidings.credentials import redact
from tidings.errors import PROGRAMMING_ERRORS, TidingsError
from tidings.model import RecordError, SetAside
from tidings.store import bulk
from tidings.store.encoding import indexable
from tidings.store.tables import set_aside, sources


class Cause(IntEnum):
    REJECTED = 0
    """The code recognized the record as unreadable."""
    ERROR = 1
    """The code raised an exception that either a malformed record or a bug can cause, such as `KeyError`."""
    BUG = 2
    """The code raised an exception that no record explains, such as `NameError`."""

    @classmethod
    def from_exception(cls, error: Exception) -> Cause:
        if isinstance(error, TidingsError):
            return cls.REJECTED
        return cls.BUG if isinstance(error, PROGRAMMING_ERRORS) else cls.ERROR

    @classmethod
    def from_step(cls, step: SetAside) -> Cause:
        if not isinstance(step, RecordError):
            return cls.REJECTED
        return cls.BUG if step.is_bug else cls.ERROR


class Note(NamedTuple):
    """Why a record was set aside."""

    reason: str
    cause: Cause
    is_stored: bool
    """Whether the record is a stored item, which can be retried without the network."""


@dataclass
class Summary:
    """The notes of one source. An error is a note whose cause is not `REJECTED`."""

    error_count: int = 0
    stored_error_count: int = 0
    stored_code_digests: set[str] = field(default_factory=set)
    unstored_code_digests: set[str] = field(default_factory=set)


_OF_SOURCE = set_aside.c.source_id == bindparam("source_id")
_IS_ERROR = set_aside.c.cause != Cause.REJECTED
_GROUP = set_aside.c.is_stored, set_aside.c.code_digest
_ERROR_COUNTS = select(*_GROUP, func.count(case((_IS_ERROR, 1)))).where(_OF_SOURCE).group_by(*_GROUP)


def save_notes(db: Connection, source_id: int, notes: Mapping[str, Note | None], code_digest: str) -> None:
    """Store `notes`, keyed by each record's location. None deletes a location's note."""
    keyed = {(source_id, indexable(redact(location))): note for location, note in notes.items()}
    rows = [
        (*key, indexable(redact(note.reason)), int(note.cause), note.is_stored, code_digest)
        for key, note in keyed.items()
        if note
    ]
    bulk.overwrite(db, set_aside, rows)
    bulk.delete(db, set_aside, [key for key, note in keyed.items() if note is None])


def delete_unstored(db: Connection, source_id: int) -> None:
    """Delete the notes of records that are not stored, which a full pass reads again."""
    db.execute(delete(set_aside).where(_OF_SOURCE, ~set_aside.c.is_stored), {"source_id": source_id})


def delete_outdated(db: Connection, source_id: int, code_digest: str) -> None:
    """After a retry by the code `code_digest`, delete the notes of stored items that it has not written again."""
    is_outdated = set_aside.c.is_stored & (set_aside.c.code_digest != code_digest)
    db.execute(delete(set_aside).where(_OF_SOURCE, is_outdated), {"source_id": source_id})


def get_summary(db: Connection, source_id: int) -> Summary:
    summary = Summary()
    for is_stored, code_digest, error_count in db.execute(_ERROR_COUNTS, {"source_id": source_id}):
        summary.error_count += error_count
        summary.stored_error_count += error_count if is_stored else 0
        (summary.stored_code_digests if is_stored else summary.unstored_code_digests).add(code_digest)
    return summary


def get_most_severe_error(db: Connection, source_id: int) -> tuple[SetAside, Cause] | None:
    """Return a record whose cause is `BUG` or, if there is none, one whose cause is `ERROR`."""
    query = select(*set_aside.c["place", "reason", "cause"]).where(_OF_SOURCE, _IS_ERROR)
    query = query.order_by(set_aside.c.cause.desc(), set_aside.c.place).limit(1)
    row = db.execute(query, {"source_id": source_id}).first()
    return (SetAside(row.place, row.reason), Cause(row.cause)) if row else None


def list_records(db: Connection, source_name: str, limit: int | None = None) -> list[SetAside]:
    query = select(set_aside.c.place, set_aside.c.reason).join(sources, sources.c.id == set_aside.c.source_id)
    query = query.where(sources.c.name == indexable(source_name)).order_by(set_aside.c.place).limit(limit)
    return [SetAside(*row) for row in db.execute(query)]
