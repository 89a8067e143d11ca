"""What all tables share."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# Only a key declared INTEGER is SQLite's row id, and there it has 64 bits.
Id = BigInteger().with_variant(Integer, "sqlite")

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

packs = Table(
    "packs",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("bodies", LargeBinary, nullable=False),
)
