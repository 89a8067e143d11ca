"""Reading events and people from Python.

from tidings.api import Tidings

with Tidings() as tidings:
    for event in tidings.events(since="7d", team="core"):
        print(event.time, event.title)
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Self, TypedDict, Unpack

from tidings import people
from tidings.config import config_of, read_config
from tidings.credentials import resolve
from tidings.errors import StoreError, UsageError
from tidings.folders import default_data_folder
from tidings.model import Author, Filter, PublishedEvent
from tidings.outputs import filters
from tidings.outputs.pseudonyms import Pseudonyms
from tidings.people import Member, Person
from tidings.store import Store, events
from tidings.store.database import FILE_NAME
from tidings.store.events import Page

__all__ = ["Author", "Filters", "Member", "Page", "Person", "PublishedEvent", "Tidings"]


class Filters(TypedDict, total=False):
    """As the options of `tidings events`. Of several values, any one may match."""

    project: str | Iterable[str]
    source: str | Iterable[str]
    type: str | Iterable[str]
    person: str | Iterable[str]
    team: str | Iterable[str]
    artifact: str | Iterable[str]
    since: str | date
    until: str | date
    q: str


class Tidings:
    """A store: that of a data folder, that at a database's URL, or else the one that `tidings` would use."""

    def __init__(self, data: str | os.PathLike[str] | None = None, database: str | None = None) -> None:
        folder = Path(data).expanduser().absolute() if data else default_data_folder()
        database = resolve(database or _database_of(folder, {} if data else os.environ))
        if not database and not (folder / FILE_NAME).exists():
            raise StoreError(f"there is no store in {folder}")
        self._store = Store(folder, database or None)

    def events(self, *, pseudonymize: bool = False, **wanted: Unpack[Filters]) -> Iterator[PublishedEvent]:
        """The current events by time, oldest first."""
        return self._events(_filter(wanted), pseudonymize)

    def changes(self, after: int = 0, limit: int = 1000, **wanted: Unpack[Filters]) -> Page:
        """New, edited and withdrawn events past a position. Go on from the page's `next` to miss none."""
        if limit < 1:
            raise UsageError("limit must be at least 1")
        with self._store.reading() as db:
            return events.following(db, _filter(wanted), after, limit)

    def people(self, text: str = "", *, team: str | None = None, bot: bool | None = None) -> list[Person]:
        """People by username. `text` is part of a username, name, address or login."""
        with self._store.reading() as db:
            return people.listed(db, text, team=team, bot=bot)

    def person(self, username_or_id: str) -> Person | None:
        with self._store.reading() as db:
            return people.find(db, username_or_id)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _events(self, wanted: Filter, pseudonymize: bool) -> Iterator[PublishedEvent]:
        with self._store.reading() as db:
            found = events.chronological(db, wanted)
            yield from map(Pseudonyms(db), found) if pseudonymize else found


def _database_of(folder: Path, environment: Mapping[str, str]) -> str:
    """A store that has moved to PostgreSQL leaves its old file behind, so only the settings tell which is meant."""
    named = environment.get("TIDINGS_CONFIG")
    config = read_config(Path(named).expanduser().absolute()) if named else config_of(folder)
    return environment.get("TIDINGS_DATABASE") or config.database or ""


def _filter(wanted: Filters) -> Filter:
    for name in wanted.keys() - set(filters.NAMES):
        raise UsageError(f"there is no filter {name!r}; the filters are {', '.join(filters.NAMES)}")
    given = {
        name: list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [str(value)]
        for name, value in wanted.items()
        if value is not None
    }
    return filters.parse_filter(given)
