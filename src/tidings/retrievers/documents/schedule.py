"""When to look at an address again. The decisions do no I/O and are told the time."""

from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tidings.fetching.backend import storable_key
from tidings.fetching.client import Validators
from tidings.model import Memory
from tidings.retrievers.documents.options import DocumentsOptions
from tidings.times import parse_interval

DAY = 86400.0
EAGER_SECONDS = 3600.0

_SLACK_SECONDS = 300.0  # a daily cron job must not miss its day by a second
_AT_ONCE_SECONDS = 120.0


class Visit(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the last look at an address showed."""

    checked: float
    round: int = 0
    found: bool = False
    """Whether it was ever there."""
    dated: float | None = None
    """When the document appeared or last changed, where its address does not tell."""
    wanting_since: float | None = None
    """Since when every look has failed, or found nothing."""
    failed_with: str | None = None
    """The rule's `Entry.code_version`, if the last look failed."""
    is_blocked: bool = False
    digest: str | None = None
    validators: Validators = Validators()


class Schedule(NamedTuple):
    recent_every: float
    recent_for: float
    older_every: float
    older_for: float
    oldest_every: float

    @classmethod
    def of(cls, options: DocumentsOptions) -> Schedule:
        return cls(*(parse_interval(getattr(options, name)) for name in cls._fields))

    def is_due(self, visit: Visit, dated: float, now: float, *, awaited: bool = False) -> bool:
        """`dated` is the document's time. An `awaited` one is likely to be the next that appears."""
        age = visit.checked - (visit.dated or dated)
        wait = (
            self.recent_every
            if age < self.recent_for
            else self.older_every
            if age < self.older_for
            else self.oldest_every
        )
        if visit.wanting_since is not None and (visit.failed_with or (0 <= age < self.recent_for)):
            # Trouble often passes, so ask again after as long as it has lasted.
            lasted = visit.checked - visit.wanting_since
            wait = min(wait, lasted if lasted > _AT_ONCE_SECONDS else 0, EAGER_SECONDS if awaited else wait)
        return now - visit.checked >= wait - min(wait / 100, _SLACK_SECONDS)


class Ledger:
    """The visits, kept in pages so that a poll with nothing to do reads one value for each month of a rule."""

    def __init__(self, memory: Memory, pages_at_hand: int) -> None:
        self._memory = memory
        self._page = lru_cache(pages_at_hand)(self._read)

    def get(self, page: str, url: str) -> Visit | None:
        written = self._page(page).get(url)
        return None if written is None else msgspec.json.decode(written, type=Visit)

    def put(self, page: str, url: str, visit: Visit) -> None:
        visits = self._page(page)
        visits[url] = msgspec.Raw(msgspec.json.encode(visit))
        self._memory.put(_name(page), msgspec.json.encode(visits))

    def _read(self, page: str) -> dict[str, msgspec.Raw]:
        return msgspec.json.decode(self._memory.get(_name(page)) or b"{}", type=dict[str, msgspec.Raw])


def _name(page: str) -> str:
    return f"visits/{storable_key(page)}"
