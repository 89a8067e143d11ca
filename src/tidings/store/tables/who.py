"""Identities, and the people behind them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Table, Text, false

from tidings.store.tables.base import Id, metadata

identities = Table(
    "identities",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("realm", Text, nullable=False),
    Column("name", Text),
    Column("email", Text),
    Column("username", Text),
    Column("address", Text),  # the email as it is compared
    Column("person_id", Text, nullable=False),
    Column("changed", BigInteger),  # a position in the counter "people", which writers follow to learn of merges
    Column("own_address", Text),  # after aliases; none if it is a placeholder
    Column("tied_to", BigInteger),  # these ties make a tree of each person's identities
    Column("reason", Text),
    Column("profile", JSON(none_as_null=True)),  # what was set by hand; here, it outlasts a merge and its undoing
    Index("identities_by_change", "changed"),
    Index("identities_by_address", "address"),
    Index("identities_by_own_address", "own_address"),
    Index("identities_by_person", "person_id"),
)

people = Table(
    "people",
    metadata,
    Column("id", Text, primary_key=True),
    Column("username", Text, nullable=False),
    Column("team", Text),
    Column("name", Text),
    Column("organization", Text),
    Column("bot", Boolean, nullable=False, server_default=false()),
    Column("username_chosen", Boolean, nullable=False, server_default=false()),
    Column("settled", Boolean, nullable=False, server_default=false()),  # the matcher has seen this person
    Index("people_by_username", "username", unique=True),
    Index("people_by_team", "team"),
)

aliases = Table(
    "aliases",
    metadata,
    Column("source_id", BigInteger, primary_key=True),
    Column("address", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("proper_address", Text, nullable=False),
)

# What the aliases of all sources add up to. An empty name stands for any.
owners = Table(
    "owners",
    metadata,
    Column("address", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("owner", Text, nullable=False),
)

# The matcher's queue.
unmatched = Table("unmatched", metadata, Column("identity_id", Id, primary_key=True, autoincrement=False))

# Identities that share no clue are never compared.
clues = Table(
    "clues",
    metadata,
    Column("clue", BigInteger, primary_key=True),
    Column("identity_id", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Which full names hold a word, both as hashes. The count says how common the word is.
name_words = Table(
    "name_words",
    metadata,
    Column("word", BigInteger, primary_key=True),
    Column("name", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# Merges and splits by hand. Each pair stands both ways round.
decisions = Table(
    "decisions",
    metadata,
    Column("identity_id", BigInteger, primary_key=True),
    Column("other_id", BigInteger, primary_key=True),
    Column("same", Boolean, nullable=False),
)

suggestions = Table(
    "suggestions",
    metadata,
    Column("identity_id", BigInteger, primary_key=True),
    Column("other_id", BigInteger, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("weight", Double, nullable=False),
)

# People as tidings.toml or an imported file describes them.
declarations = Table(
    "declarations",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),
    Column("configured", Boolean, nullable=False),
    Column("body", JSON, nullable=False),
    Index("declarations_by_origin", "configured"),
)

claims = Table(
    "claims",
    metadata,
    Column("clue", BigInteger, primary_key=True),
    Column("declaration_id", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# What to keep out of later polls, encrypted under the key outside the database.
forgotten = Table(
    "forgotten",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    Column("sealed", Text, nullable=False),
)
