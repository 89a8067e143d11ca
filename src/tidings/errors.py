"""What can go wrong. The text of a `TidingsError` is one line that a user can act on."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class TidingsError(Exception):
    """Something failed for a reason outside Tidings."""


class UsageError(TidingsError):
    """The call itself is wrong: an unknown option, a malformed value."""


class NoSuchSource(UsageError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no source named {name!r}; `tidings sources` lists them")


class NameTaken(UsageError):
    """A source of that name is there already."""


class Refused(UsageError):
    """The call asks for something that only the machine's own users may."""


class StoreError(TidingsError):
    """The store could not be read or written."""


class SourceError(TidingsError):
    """A source could not be read."""


class Unreachable(SourceError):
    """The service gave no answer."""


class Denied(SourceError):
    """The service wants credentials, or other ones."""


class NotFound(SourceError):
    """The service says that there is no such thing."""


class Blocked(SourceError):
    """A bot check stands in front of the service."""


class PageInstead(Blocked):
    """A web page came in place of data, as one to sign in does."""


class TooLarge(SourceError):
    """Input is past a stated limit."""


class CacheMiss(SourceError):
    """A replay needs a reply that was never recorded."""


class RetryAt(Exception):
    """The service asks for a pause. This is no failure: the poll goes on at `time`."""

    def __init__(self, time: float, reason: str) -> None:
        super().__init__(reason)
        self.time = time


class Interrupted(Exception):
    """The poll was told to stop."""


class LeaseLost(Interrupted):
    """The job no longer holds its source, so nothing more that it read may be stored."""

    def __init__(self) -> None:
        super().__init__("the source was paused, changed or removed meanwhile; run this again")


def missing_extra(extra: str, purpose: str) -> TidingsError:
    return TidingsError(
        f"{purpose} needs the extra {extra!r}; install Tidings again from its clone, as '.[{extra}]' or '.[all]'"
    )


def did_you_mean(typed: str, known: Iterable[str]) -> str | None:
    """Advice for a name that may be a slip."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(typed.lower(), by_lower_case, n=1)
    return f"did you mean {by_lower_case[close[0]]}?" if close else None


def explain(error: Exception) -> str:
    """Any error as a user should read it."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, TidingsError | RetryAt | LeaseLost):
        return str(error)
    return f"unexpected {type(error).__name__}: {error} (--debug shows where)"


MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
"""What reading a record raises if it is not as its service describes it. A bug can raise the same."""

PROGRAMMING_ERRORS = (AssertionError, ImportError, NameError, NotImplementedError)
"""Exceptions that no record explains, so that one is enough to fail a poll."""

MIN_SYSTEMATIC_ERRORS = 5


def is_systematic(error_count: int, success_count: int) -> bool:
    """Return True if all records raised an error, or most did and there are too many to be a coincidence."""
    return error_count > success_count and (success_count == 0 or error_count >= MIN_SYSTEMATIC_ERRORS)


def format_bug(error_count: int, example: str) -> str:
    records = "1 record" if error_count == 1 else f"{error_count:,} records"
    return f"{records} raised an error, which points to a bug in the code (--debug shows where): {example}"
