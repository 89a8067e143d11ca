"""The shared database. Its writers take turns as SQLite's do, so the rest of the store knows one kind of concurrency.

That costs little: positions must become visible in order, which makes batches queue for the log's counter anyway.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import OperationalError

from tidings.credentials import conceal
from tidings.errors import StoreError, missing_extra

_WRITE_LOCK = 0x71D165
_LOCK_NOT_AVAILABLE = "55P03"
_SILENT_SECONDS = 8
_BINARY = 1
# A writer that is frozen, or whose machine is cut off, would hold everyone up. Ending its session undoes its batch.
_EVICT_SILENT_WRITER = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = {_WRITE_LOCK} AND granted AND datname = current_database()
        AND wait_event_type = 'Client' AND state_change < now() - interval '{_SILENT_SECONDS} seconds'
"""
_CONNECTION = {"connect_timeout": "10", "keepalives_idle": "20", "keepalives_interval": "5", "keepalives_count": "4"}


class PostgreSQL:
    def __init__(self, url: URL) -> None:
        conceal(filter(None, (url.password, *url.normalized_query.get("password", ()))))
        self.name = URL.create("postgresql", host=url.host, port=url.port, database=url.database).render_as_string()
        self._url = url.set(drivername="postgresql+psycopg", query={**_CONNECTION, **url.query})
        # Compiling a query to machine code takes longer than any of ours does to run.
        self.reader = self._engine(
            "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY, ISOLATION LEVEL REPEATABLE READ; SET jit = off",
            pool_size=6,
            max_overflow=10,
            pool_use_lifo=True,
        )
        event.listen(self.reader, "before_cursor_execute", _choose_format, named=True)
        self.writer = self._engine("SET lock_timeout = '2s'; SET jit = off", pool_size=1, max_overflow=0)

    def prepare(self) -> None:
        with self.reader.connect() as db:
            if (encoding := db.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise StoreError(f"{self.name} has the encoding {encoding}; create the database with ENCODING 'UTF8'")

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.writer.connect() as db:
            while not _take_turn(db):
                db.exec_driver_sql(_EVICT_SILENT_WRITER)
            yield db
            db.commit()

    def _engine(self, settings: str, **pool: Any) -> Engine:
        try:
            # A prepared statement gets one plan for all values, and the filters' best plans depend on theirs.
            made = create_engine(
                self._url,
                connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
                hide_parameters=True,
                pool_pre_ping=True,
                pool_timeout=None,
                **pool,
            )
        except ImportError:
            raise missing_extra("cluster", "PostgreSQL") from None

        @event.listens_for(made, "connect")
        def configure(connection: Any, _: object) -> None:
            connection.execute(settings)
            connection.commit()

        return made


def _choose_format(cursor: Any, context: Any, **_: Any) -> None:
    if context.execution_options.get("binary"):
        cursor.format = _BINARY


def _take_turn(db: Connection) -> bool:
    try:
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK}); SET LOCAL lock_timeout = 0")
    except OperationalError as error:
        if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        db.rollback()
        return False
    return True
