"""The event log, what events touch and refer to, and the counts that charts are drawn from."""

from enum import IntEnum

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    literal_column,
    text,
)

from tidings.store.tables.base import Id, metadata
from tidings.store.tables.who import people


class EventState(IntEnum):
    CURRENT = 0
    WITHDRAWN = 1
    PURGED = 2


events = Table(
    "events",
    metadata,
    Column("position", Id, primary_key=True, autoincrement=False),
    Column("id", LargeBinary, nullable=False),
    Column("source_id", BigInteger, nullable=False),
    Column("stream_id", BigInteger, nullable=False),
    Column("item_id", BigInteger),
    Column("state", SmallInteger, nullable=False),
    Column("time", Double, nullable=False),
    Column("author_id", BigInteger),
    Column("branch", Text),
    Column("body_id", BigInteger, nullable=False),
    Column("size", Integer, nullable=False),  # of its body, in bytes
    Column("touched", LargeBinary, nullable=False),  # its artifacts' ids, as little-endian numbers of 64 bits
    Index("events_by_id", "id", unique=True),
    Index("events_by_item", "item_id"),
    Index("events_by_time", "time", "position"),
    Index("events_by_stream", "stream_id", "position"),
    Index("events_by_stream_and_time", "stream_id", "time", "position"),
    Index("events_by_author", "author_id", "position", "stream_id"),
    Index("events_by_author_and_time", "author_id", "time", "position", "stream_id"),
    # It is partial on PostgreSQL too. Saying so here would have every command import that dialect.
    Index("events_purged", "position", sqlite_where=text("state = 2")),
)
IS_PURGED = events.c.state == literal_column("2")  # a parameter would miss the partial index

Index("people_by_bot", people.c.bot, people.c.id)  # for leaving their events out

# The events of one type from one source. A filter on projects, sources and types comes down to a few of these.
streams = Table(
    "streams",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("source_id", BigInteger, nullable=False),
    Column("type", Text, nullable=False),
    Column("total", BigInteger, nullable=False),
    Index("streams_by_source", "source_id", "type", unique=True),
)

# The times that occur in each run of positions, which lets a reader by position skip other years.
spans = Table(
    "spans",
    metadata,
    Column("number", Id, primary_key=True, autoincrement=False),
    Column("earliest", Double, nullable=False),
    Column("latest", Double, nullable=False),
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("scope", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Index("artifacts_by_name", "name"),
)

event_artifacts = Table(
    "event_artifacts",
    metadata,
    Column("artifact_id", BigInteger, primary_key=True),
    Column("time", Double, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("state", SmallInteger, primary_key=True),
    Column("author_id", BigInteger, primary_key=True),  # 0 for nobody
    sqlite_with_rowid=False,
)

renames = Table(
    "renames",
    metadata,
    Column("position", BigInteger, primary_key=True),
    Column("old_id", BigInteger, primary_key=True),
    Column("new_id", BigInteger, primary_key=True),
    Column("time", Double, nullable=False),
    Column("old_name", Text, nullable=False),
    Index("renames_by_old", "old_id"),
    Index("renames_by_new", "new_id"),
    sqlite_with_rowid=False,
)

# What a current event refers to, whether or not that is stored. `key` is a `Reference.key`, or an identity's id.
mentions = Table(
    "mentions",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("time", Double, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# The addresses that a current event can be referred to by.
anchors = Table(
    "anchors",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("time", Double, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# The trackers that a source has given issues or pull requests of.
trackers = Table(
    "trackers",
    metadata,
    Column("source_id", BigInteger, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("sign", Text, primary_key=True),  # what the issues' names begin with, or ! for pull requests
)

# Counts of current events. Days and months are in UTC, and counted from 1970.
daily = Table(
    "daily",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("stream_id", BigInteger, primary_key=True),
    Column("total", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

monthly = Table(
    "monthly",
    metadata,
    Column("month", Integer, primary_key=True),
    Column("stream_id", BigInteger, primary_key=True),
    Column("total", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

authors = Table(
    "authors",
    metadata,
    Column("author_id", Id, primary_key=True, autoincrement=False),
    Column("total", BigInteger, nullable=False),
)

authorship = Table(
    "authorship",
    metadata,
    Column("author_id", BigInteger, primary_key=True),
    Column("month", Integer, primary_key=True),
    Column("stream_id", BigInteger, primary_key=True),
    Column("total", BigInteger, nullable=False),
    Index("authorship_by_stream", "stream_id", "month", "author_id", "total"),
    sqlite_with_rowid=False,
)
