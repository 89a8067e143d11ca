"""Where `fetch`, which has no store, keeps its results from one run to the next."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tidings.errors import StoreError
from tidings.fetching.context import NoMemory

_BATCH = 500


class FileMemory(NoMemory):
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unsaved: dict[str, bytes] = {}

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[FileMemory]:
        try:
            with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS results (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID")
                memory = cls(database)
                try:
                    yield memory
                finally:
                    memory._save()
        except sqlite3.Error as error:
            raise StoreError(f"cannot use the cache {path}, which is safe to delete: {error}") from None

    def get_many(self, names: Iterable[str]) -> dict[str, bytes]:
        return {name: value for name in names if (value := self.get(name)) is not None}

    def get(self, name: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM results WHERE name = ?", [name]).fetchone()
        return self._unsaved.get(name, row and row[0])

    def put(self, name: str, value: bytes) -> None:
        self._unsaved[name] = value
        if len(self._unsaved) >= _BATCH:
            self._save()

    def _save(self) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", self._unsaved.items())
        self._unsaved.clear()
