"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    counters = op.create_table(
        "counters",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.BigInteger, nullable=False),
    )
    names = "events", "items", "packs", "people", "matching", "erasing", "dropping"
    op.bulk_insert(counters, [{"name": name, "value": 0} for name in names])
    op.create_table(
        "packs",
        sa.Column("id", Id, primary_key=True, autoincrement=False),
        sa.Column("bodies", sa.LargeBinary, nullable=False),
    )
    if op.get_context().dialect.name == "postgresql":  # they are compressed already
        op.execute("ALTER TABLE packs ALTER bodies SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)")
    _polling()
    _who()
    _log()
    _serving()
    _search()


def _polling() -> None:
    op.create_table(
        "sources",
        sa.Column("id", Id, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("project", sa.Text),
        sa.Column("every", sa.Double, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("secrets", sa.JSON, nullable=False),
        sa.Column("schedule", sa.JSON, nullable=False),
        sa.Column("queue", sa.Text),
        sa.Column("machine", sa.Text),
        sa.Column("halt", sa.Text),
        sa.Column("wanted", sa.Boolean, nullable=False),
        sa.Column("age", sa.BigInteger, nullable=False),
        sa.Column("alarm", sa.Text),
        sa.Column("lapses", sa.Integer, nullable=False),
        sa.Column("alarm_at", sa.Double),
        sa.Column("changed", sa.BigInteger),
        sa.Column("purged", sa.BigInteger),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("checkpoint", sa.Text),
        sa.Column("reread", sa.Boolean, nullable=False),
        sa.Column("full_passes", sa.Integer, nullable=False),
        sa.Column("in_full_pass", sa.Boolean, nullable=False),
        sa.Column("last_full_pass", sa.Double),
        sa.Column("removed", sa.Boolean, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("last_status", sa.Text),
        sa.Column("last_message", sa.Text),
        sa.Column("last_success", sa.Double),
        sa.Column("event_count", sa.BigInteger, nullable=False),
        sa.Column("job_count", sa.BigInteger, nullable=False),
        sa.Column("job_id", sa.Text),
        sa.Column("holder", sa.Text),
        sa.Column("lease_until", sa.Double),
    )
    op.create_index("sources_by_due_at", "sources", ["due_at"])
    op.create_index("sources_by_name", "sources", ["name"], unique=True)
    op.create_index("sources_by_url", "sources", ["url"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("message", sa.Text),
        sa.Column("counts", sa.JSON, nullable=False),
        sa.Column("journal", sa.JSON),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
    )
    op.create_index("jobs_by_source", "jobs", ["source_id", "number"], unique=True)
    op.create_table(
        "items",
        sa.Column("id", Id, primary_key=True, autoincrement=False),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("category", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("latest", sa.BigInteger, nullable=False),
        sa.Column("state", sa.SmallInteger, nullable=False),
        sa.Column("seen", sa.Integer, nullable=False),
    )
    op.create_index("items_by_key", "items", ["source_id", "category", "key"], unique=True)
    op.create_table(
        "item_versions",
        sa.Column("position", Id, primary_key=True, autoincrement=False),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("item_id", sa.BigInteger, nullable=False),
        sa.Column("body_id", sa.BigInteger, nullable=False),
    )
    op.create_index("item_versions_by_item", "item_versions", ["item_id"])
    op.create_index("item_versions_by_source", "item_versions", ["source_id", "position"])
    op.create_table(
        "memory",
        sa.Column("source_id", sa.BigInteger, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "set_aside",
        sa.Column("source_id", sa.BigInteger, primary_key=True),
        sa.Column("place", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "recordings",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("beginning", sa.JSON, nullable=False),
    )
    op.create_index("recordings_by_start", "recordings", ["started"])
    op.create_table(
        "replies",
        sa.Column("job_id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )


def _who() -> None:
    op.create_table(
        "identities",
        sa.Column("id", Id, primary_key=True, autoincrement=False),
        sa.Column("realm", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("email", sa.Text),
        sa.Column("username", sa.Text),
        sa.Column("address", sa.Text),
        sa.Column("person_id", sa.Text, nullable=False),
        sa.Column("changed", sa.BigInteger),
        sa.Column("own_address", sa.Text),
        sa.Column("tied_to", sa.BigInteger),
        sa.Column("reason", sa.Text),
        sa.Column("profile", sa.JSON),
    )
    op.create_index("identities_by_address", "identities", ["address"])
    op.create_index("identities_by_change", "identities", ["changed"])
    op.create_index("identities_by_own_address", "identities", ["own_address"])
    op.create_index("identities_by_person", "identities", ["person_id"])
    op.create_table(
        "people",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("username", sa.Text, nullable=False),
        sa.Column("team", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("organization", sa.Text),
        sa.Column("bot", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("username_chosen", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("settled", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index("people_by_bot", "people", ["bot", "id"])
    op.create_index("people_by_team", "people", ["team"])
    op.create_index("people_by_username", "people", ["username"], unique=True)
    op.create_table(
        "aliases",
        sa.Column("source_id", sa.BigInteger, primary_key=True),
        sa.Column("address", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("proper_address", sa.Text, nullable=False),
    )
    op.create_table(
        "owners",
        sa.Column("address", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
    )
    op.create_table(
        "unmatched",
        sa.Column("identity_id", Id, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "clues",
        sa.Column("clue", sa.BigInteger, primary_key=True),
        sa.Column("identity_id", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "name_words",
        sa.Column("word", sa.BigInteger, primary_key=True),
        sa.Column("name", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "decisions",
        sa.Column("identity_id", sa.BigInteger, primary_key=True),
        sa.Column("other_id", sa.BigInteger, primary_key=True),
        sa.Column("same", sa.Boolean, nullable=False),
    )
    op.create_table(
        "suggestions",
        sa.Column("identity_id", sa.BigInteger, primary_key=True),
        sa.Column("other_id", sa.BigInteger, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("weight", sa.Double, nullable=False),
    )
    op.create_table(
        "declarations",
        sa.Column("id", Id, primary_key=True, autoincrement=False),
        sa.Column("configured", sa.Boolean, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
    )
    op.create_index("declarations_by_origin", "declarations", ["configured"])
    op.create_table(
        "claims",
        sa.Column("clue", sa.BigInteger, primary_key=True),
        sa.Column("declaration_id", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "forgotten",
        sa.Column("pseudonym", sa.Text, primary_key=True),
        sa.Column("sealed", sa.Text, nullable=False),
    )


def _log() -> None:
    op.create_table(
        "events",
        sa.Column("position", Id, primary_key=True, autoincrement=False),
        sa.Column("id", sa.LargeBinary, nullable=False),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("stream_id", sa.BigInteger, nullable=False),
        sa.Column("item_id", sa.BigInteger),
        sa.Column("state", sa.SmallInteger, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("author_id", sa.BigInteger),
        sa.Column("branch", sa.Text),
        sa.Column("body_id", sa.BigInteger, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("touched", sa.LargeBinary, nullable=False),
    )
    op.create_index("events_by_author", "events", ["author_id", "position", "stream_id"])
    op.create_index("events_by_author_and_time", "events", ["author_id", "time", "position", "stream_id"])
    op.create_index("events_by_id", "events", ["id"], unique=True)
    op.create_index("events_by_item", "events", ["item_id"])
    op.create_index("events_by_stream", "events", ["stream_id", "position"])
    op.create_index("events_by_stream_and_time", "events", ["stream_id", "time", "position"])
    op.create_index("events_by_time", "events", ["time", "position"])
    op.create_index(
        "events_purged",
        "events",
        ["position"],
        sqlite_where=sa.text("state = 2"),
        postgresql_where=sa.text("state = 2"),
    )
    op.create_table(
        "streams",
        sa.Column("id", Id, primary_key=True, autoincrement=False),
        sa.Column("source_id", sa.BigInteger, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("total", sa.BigInteger, nullable=False),
    )
    op.create_index("streams_by_source", "streams", ["source_id", "type"], unique=True)
    op.create_table(
        "spans",
        sa.Column("number", Id, primary_key=True, autoincrement=False),
        sa.Column("earliest", sa.Double, nullable=False),
        sa.Column("latest", sa.Double, nullable=False),
    )
    op.create_table(
        "artifacts",
        sa.Column("id", Id, primary_key=True, autoincrement=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
    )
    op.create_index("artifacts_by_name", "artifacts", ["name"])
    op.create_table(
        "event_artifacts",
        sa.Column("artifact_id", sa.BigInteger, primary_key=True),
        sa.Column("time", sa.Double, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("state", sa.SmallInteger, primary_key=True),
        sa.Column("author_id", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "renames",
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("old_id", sa.BigInteger, primary_key=True),
        sa.Column("new_id", sa.BigInteger, primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("old_name", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("renames_by_new", "renames", ["new_id"])
    op.create_index("renames_by_old", "renames", ["old_id"])
    op.create_table(
        "mentions",
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("time", sa.Double, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "anchors",
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("time", sa.Double, primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "trackers",
        sa.Column("source_id", sa.BigInteger, primary_key=True),
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("sign", sa.Text, primary_key=True),
    )
    op.create_table(
        "daily",
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("stream_id", sa.BigInteger, primary_key=True),
        sa.Column("total", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "monthly",
        sa.Column("month", sa.Integer, primary_key=True),
        sa.Column("stream_id", sa.BigInteger, primary_key=True),
        sa.Column("total", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "authors",
        sa.Column("author_id", Id, primary_key=True, autoincrement=False),
        sa.Column("total", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "authorship",
        sa.Column("author_id", sa.BigInteger, primary_key=True),
        sa.Column("month", sa.Integer, primary_key=True),
        sa.Column("stream_id", sa.BigInteger, primary_key=True),
        sa.Column("total", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("authorship_by_stream", "authorship", ["stream_id", "month", "author_id", "total"])


def _serving() -> None:
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "cursors",
        sa.Column("follower", sa.Text, primary_key=True),
        sa.Column("log", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "duties",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("lease_until", sa.Double, nullable=False),
    )
    op.create_table(
        "undelivered",
        sa.Column("follower", sa.Text, primary_key=True),
        sa.Column("document", sa.Text, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
    )


def _search() -> None:
    if op.get_context().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE event_search USING fts5"
            "(words, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2')"
        )
    else:
        op.execute('CREATE TABLE event_search (rowid bigint PRIMARY KEY, words text COLLATE "C" NOT NULL)')
        op.execute("CREATE INDEX event_search_by_word ON event_search USING gin (string_to_array(words, ' '))")
