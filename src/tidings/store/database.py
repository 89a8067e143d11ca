"""Opening the store, bringing it up to date, and handing out connections."""

import fcntl
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection, Executable, inspect, make_url, select, text, update
from sqlalchemy.exc import ArgumentError, DBAPIError
lazy from alembic import command
lazy from alembic.config import Config

from tidings.errors import StoreError, UsageError
from tidings.folders import private_folder
from tidings.store import tables
from tidings.store.postgresql import PostgreSQL
from tidings.store.sqlite import SQLite
from tidings.store.vault import Vault

FILE_NAME = "tidings.db"
IN_CLAUSE_SIZE = 2000
"""The maximum number of values in one `IN (...)`."""


class Store:
    """The store in a data folder, or in the database at a URL. Any number of threads and processes may share it."""

    def __init__(self, folder: Path, database: str | None = None) -> None:
        self.folder = private_folder(folder)
        self.path = folder / FILE_NAME
        self.vault = Vault(folder / "secret.key")
        self._database = _open(database) if database else SQLite(self.path)
        self.name = self._database.name
        self.is_shared = isinstance(self._database, PostgreSQL)
        if self._revision() != tables.REVISION:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection that sees the store as it is at one moment."""
        with self._explained(), self._database.reader.connect() as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends. Writers take turns, so keep it short."""
        with self._explained(), self._database.transaction() as db:
            yield db

    def rest(self) -> None:
        """Give up the memory that connections hold as caches."""
        self._database.reader.dispose()
        if not self.is_shared:
            with self.writing() as db:
                db.exec_driver_sql("PRAGMA shrink_memory")

    def close(self) -> None:
        self._database.reader.dispose()
        self._database.writer.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"the store {self.name} failed: {cause}") from error

    def _revision(self) -> str | None:
        with self.reading() as db:
            if not inspect(db).has_table("alembic_version"):
                return None
            return db.execute(text("SELECT version_num FROM alembic_version")).scalar()

    def _migrate(self) -> None:
        with (self.folder / "migration.lock").open("ab") as lock, self._explained():
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (self._revision() or "") > tables.REVISION:
                raise StoreError(f"the store {self.name} was written by a later Tidings; upgrade to open it")
            self._database.prepare()
            with self.writing() as db:
                config = Config(attributes={"connection": db})
                config.set_main_option("script_location", "tidings.store:migrations")
                command.upgrade(config, "head")


def _open(database: str) -> SQLite | PostgreSQL:
    with suppress(ArgumentError, ValueError):
        url = make_url(database)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return PostgreSQL(url)
        if url.get_backend_name() == "sqlite" and url.database:
            return SQLite(Path(url.database).absolute())
    raise UsageError("a database is written like postgresql://user@host/name, or sqlite:////path/to/file.db")


def take_positions(db: Connection, counter: str, count: int) -> range:
    """The next positions of a log.

    The counter's row stays locked until the transaction ends, so positions become visible in order and
    without gaps to fill later. A sequence would not give that.
    """
    counters = tables.counters
    advance = update(counters).where(counters.c.name == counter).values(value=counters.c.value + count)
    last: int = db.execute(advance.returning(counters.c.value)).scalar_one()
    return range(last - count + 1, last + 1)


def last_position(db: Connection, counter: str) -> int:
    last: int = db.execute(select(tables.counters.c.value).where(tables.counters.c.name == counter)).scalar_one()
    return last


def execute_many(db: Connection, statement: Executable, rows: Sequence[Mapping[str, Any]]) -> None:
    """Run a statement once for each row, and not at all for none."""
    if rows:
        db.execute(statement, rows)
