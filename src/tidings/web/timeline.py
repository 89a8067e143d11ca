"""A view's list of events, and how it is kept true.

A page shows every matching event from the newest back to some place in time. Any change moves an event to a new
position, so the positions in that stretch say all: one that is missing was edited or withdrawn, and only those
past the head that the page last saw need sending.
"""

from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection

from tidings.store import browsing, events
from tidings.store.concerns import Concerns
from tidings.store.places import Place
from tidings.web.rendering import render
from tidings.web.view import Listing

SCREENFUL = 50
MOST_ROWS = 1_000_000


class Stretch(Struct):
    """Events in a row, as HTML. `oldest` is where the next stretch goes on, or None at the beginning of time."""

    head: int
    rows: str
    oldest: Place | None


class Changes(Struct):
    """The positions that a page should now show, newest first, and the rows of those that are new."""

    head: int
    rows: str
    order: list[int]


def stretch(db: Connection, listing: Listing, head: int, before: Place | None = None) -> Stretch:
    found = listing.newest(db, SCREENFUL + 1, before)
    oldest = found[SCREENFUL - 1] if len(found) > SCREENFUL else None
    return Stretch(head, _rows(db, listing, [position for _, position in found[:SCREENFUL]]), oldest)


def changes(db: Connection, listing: Listing, after: int, count: int, oldest: Place | None) -> Changes | Stretch:
    """What has changed since a page of `count` rows saw the head at `after`. Past a screenful, a fresh start."""
    head, most = events.head(db), count + SCREENFUL
    order = [place[1] for place in listing.newest(db, most + 1) if not oldest or place >= oldest]
    new = [position for position in order if position > after]
    if len(order) > most or len(new) > SCREENFUL or after > head:
        return stretch(db, listing, head)
    return Changes(head, _rows(db, listing, new), order)


def _rows(db: Connection, listing: Listing, positions: Sequence[int]) -> str:
    why = listing.why if isinstance(listing, Concerns) else None
    return render("rows.html", rows=browsing.at(db, positions), why=why).strip()
