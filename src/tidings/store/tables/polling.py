"""Sources, their jobs, and what those keep."""

from enum import IntEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    false,
    literal_column,
    text,
)

from tidings.store.tables.base import Id, metadata


class ItemState(IntEnum):
    CURRENT = 0
    WITHDRAWN = 1
    SET_ASIDE = 2  # stored, but its events could not be derived


sources = Table(
    "sources",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("project", Text),
    Column("every", Double, nullable=False),
    Column("options", JSON, nullable=False),
    Column("secrets", JSON, nullable=False),
    Column("schedule", JSON, nullable=False),
    Column("queue", Text),  # in place of the one that its state would give
    Column("machine", Text),  # the only one that can read it, if it is a local path
    Column("halt", Text),
    Column("wanted", Boolean, nullable=False),  # a poll was asked for since its last job began
    Column("age", BigInteger, nullable=False),
    Column("alarm", Text),  # what the feed last said was wrong with it
    Column("lapses", Integer, nullable=False),  # its jobs in a row that died with their process and stored nothing
    Column("alarm_at", Double),
    Column("changed", BigInteger),  # a position in the counter "people", at which its project changed
    Column("purged", BigInteger),  # the position among the items at which its earlier ones were erased
    Column("created_at", Double, nullable=False),
    Column("checkpoint", Text),
    Column("reread", Boolean, nullable=False),
    Column("full_passes", Integer, nullable=False),  # how many have begun
    Column("in_full_pass", Boolean, nullable=False),
    Column("last_full_pass", Double),
    Column("removed", Boolean, nullable=False),  # the row stays for as long as events name it
    Column("due_at", Double, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("last_status", Text),
    Column("last_message", Text),
    Column("last_success", Double),
    Column("event_count", BigInteger, nullable=False),
    Column("job_count", BigInteger, nullable=False),
    Column("job_id", Text),  # the fencing token
    Column("holder", Text),
    Column("lease_until", Double),
    Column("events_version", Integer, nullable=False, server_default="1"),  # see `leases.RebuildState`
    Column("rebuild_position", BigInteger),
    Column("rebuild_code_digest", Text),
    Column("error_streak", Integer, nullable=False, server_default="0"),  # see `bug_detection.get_error_streak`
    Index("sources_by_name", "name", unique=True),
    Index("sources_by_url", "url"),
    Index("sources_by_due_at", "due_at"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("source_id", BigInteger, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("queue", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("message", Text),
    Column("counts", JSON, nullable=False),
    Column("journal", JSON),
    Column("due_at", Double, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Index("jobs_by_source", "source_id", "number", unique=True),
)

items = Table(
    "items",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),  # the position of its first version
    Column("source_id", BigInteger, nullable=False),
    Column("category", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("latest", BigInteger, nullable=False),
    Column("state", SmallInteger, nullable=False),
    Column("seen", Integer, nullable=False),  # the last full pass of its source that came across it
    Index("items_by_key", "source_id", "category", "key", unique=True),
    Index("items_set_aside", "source_id", "latest", sqlite_where=text("state = 2")),  # partial on PostgreSQL too
)
IS_SET_ASIDE = items.c.state == literal_column("2")  # a parameter would miss the partial index

item_versions = Table(
    "item_versions",
    metadata,
    Column("position", Id, primary_key=True, autoincrement=False),
    Column("source_id", BigInteger, nullable=False),
    Column("item_id", BigInteger, nullable=False),
    Column("body_id", BigInteger, nullable=False),
    Index("item_versions_by_item", "item_id"),
    Index("item_versions_by_source", "source_id", "position"),
)

memory = Table(
    "memory",
    metadata,
    Column("source_id", BigInteger, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

set_aside = Table(
    "set_aside",
    metadata,
    Column("source_id", BigInteger, primary_key=True),
    Column("place", Text, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("cause", SmallInteger, nullable=False, server_default="0"),  # see `set_aside.Note`
    Column("is_stored", Boolean, nullable=False, server_default=false()),
    Column("code_digest", Text, nullable=False, server_default=""),  # of the code that set the record aside
)

recordings = Table(
    "recordings",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("source_id", BigInteger, nullable=False),
    Column("origin", Text, nullable=False),
    Column("started", Double, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("beginning", JSON, nullable=False),
    Index("recordings_by_start", "started"),
)

replies = Table(
    "replies",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)
