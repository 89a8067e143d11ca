"""The embedded database: one file, which any number of processes on one machine share."""

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

_LOCK_PATIENCE = 60


class SQLite:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self.name = str(path)
        self.reader = self._engine("PRAGMA query_only = ON", pool_size=8, max_overflow=-1, pool_use_lifo=True)
        # A statement that writes many rows keeps a copy of the pages it changes, which belongs in memory.
        # Threads queue for the one connection, which is fairer and quicker than SQLite's own sleeping and retrying.
        self.writer = self._engine(
            "PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;"
            "PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432",
            pool_size=1,
            max_overflow=0,
            pool_timeout=None,
        )
        event.listen(self.reader, "begin", lambda db: db.exec_driver_sql("BEGIN"))
        event.listen(self.writer, "begin", lambda db: db.exec_driver_sql("BEGIN IMMEDIATE"))

    def prepare(self) -> None:
        """Settings that the database keeps, made before its first table."""
        connection = self.writer.raw_connection()
        connection.cursor().execute("PRAGMA journal_mode = WAL")
        connection.close()

    def transaction(self) -> AbstractContextManager[Connection]:
        return self.writer.begin()

    def _engine(self, pragmas: str, **pool: Any) -> Engine:
        made = create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"isolation_level": None, "timeout": _LOCK_PATIENCE, "check_same_thread": False},
            hide_parameters=True,
            **pool,
        )

        @event.listens_for(made, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.executescript(pragmas)

        return made
