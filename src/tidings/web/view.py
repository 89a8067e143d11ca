"""What a view of the page is made of. `views/__init__.py` says how to add one."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol

from litestar.exceptions import NotFoundException
from sqlalchemy import Connection

from tidings import people
from tidings.model import Filter
from tidings.outputs import filters
from tidings.store import search
from tidings.store.places import Place

Pairs = tuple[tuple[str, str], ...]
Values = Mapping[str, object]

_ID = re.compile("[0-7][0-9a-f]{15}")


class Asked(NamedTuple):
    """A request for a view: its query, less the empty values, and what the visitor may do."""

    pairs: Pairs = ()
    may_change: bool = False
    signed_in: bool = False
    found: dict[object, Any] | None = None

    def once[T](self, db: Connection, look_up: Callable[[Connection, Asked], T]) -> T:
        """For what both a view's listing and its values need."""
        found: dict[object, T] = {} if self.found is None else self.found
        if look_up not in found:
            found[look_up] = look_up(db, self)
        return found[look_up]

    def one(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name]

    def artifact_ids(self, name: str) -> list[int]:
        return [int(value, 16) for value in self.all(name)[: filters.MAX_VALUES] if _ID.fullmatch(value)]

    def filter(self) -> Filter:
        wanted = filters.parse_filter({name: self.all(name) for name in filters.NAMES})
        search.phrases(wanted.q)
        return wanted

    def person(self, db: Connection, name: str) -> people.Person:
        if person := people.find(db, self.one(name)):
            return person
        raise NotFoundException("There is no such person. They may have been merged with someone, or renamed.")


class Listing(Protocol):
    """Events that a view shows by time. They stay live, and go on as the viewer scrolls."""

    def newest(self, db: Connection, limit: int, before: Place | None = None) -> list[Place]: ...


class View(NamedTuple):
    """`values` gives what the template `views/NAME.html` needs, or raises `UsageError` or `NotFoundException`."""

    name: str
    values: Callable[[Connection, Asked], Values]
    label: str | None = None
    """Its entry in the navigation, if it has one."""
    source_types: Collection[str] = ()
    """If given, the entry shows only while a source has one of these types."""
    listing: Callable[[Connection, Asked], Listing | None] | None = None
    refresh_seconds: float | None = None
    """How often at most an open page is drawn again while the store changes. None is never."""

    @property
    def address(self) -> str:
        """Relative, so that the page works under any path of a proxy."""
        return "./" if self.name == "timeline" else self.name
