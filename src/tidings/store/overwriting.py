"""Making sure that what was deleted is gone from the disk too."""

import logging
import sqlite3
import time
from contextlib import closing
from itertools import count

from tidings.store.database import Store

logger = logging.getLogger(__name__)

_QUIET_ATTEMPTS = 10


def overwrite_deleted(store: Store) -> None:
    """SQLite leaves deleted rows in its index, its free pages and its journal. PostgreSQL's files are out of reach."""
    if not store.is_shared:
        with store.writing() as db:
            db.exec_driver_sql("INSERT INTO event_search (event_search) VALUES ('optimize')")
        with closing(sqlite3.connect(store.name, timeout=60, isolation_level=None)) as connection:
            connection.executescript("VACUUM; PRAGMA busy_timeout = 100")  # writers wait while a checkpoint does
            for attempt in count():
                if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
                if attempt == _QUIET_ATTEMPTS:
                    logger.info("Waiting for another program to finish reading the store")
                time.sleep(0.2)
