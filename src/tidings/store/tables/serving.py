"""What the server and its writers keep."""

from sqlalchemy import BigInteger, Column, Double, Table, Text

from tidings.store.tables.base import metadata

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
)

cursors = Table(
    "cursors",
    metadata,
    Column("follower", Text, primary_key=True),
    Column("log", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)

duties = Table(
    "duties",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("lease_until", Double, nullable=False),
)

undelivered = Table(
    "undelivered",
    metadata,
    Column("follower", Text, primary_key=True),
    Column("document", Text, primary_key=True),
    Column("reason", Text, nullable=False),
)
