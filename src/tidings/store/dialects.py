"""The few things that SQLite and PostgreSQL spell differently. The rest of the store is plain SQLAlchemy Core."""

import re
import string
import unicodedata
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Select,
    Text,
    and_,
    column,
    func,
    literal_column,
    select,
    table,
    text,
    type_coerce,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# In SQLite it is an FTS5 table without content of its own, which must be told a text again to forget it.
# In PostgreSQL it holds each text's words under a GIN index. A tsvector would lose phrases past 16,383 words.
_search = table("event_search", column("event_search"), column("rowid"), column("words", Text))

_ACCENT = re.compile("[\u0300-\u036f]")
_FOREIGN_PUNCTUATION = re.compile(r"[^\w\0-\x7f]")
_WORD_BYTES = (string.ascii_letters + string.digits).encode() + bytes(range(128, 256))
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256)).lower()
_LONGEST_WORD = 200


class Either[T](FunctionElement[T]):
    """The first expression on SQLite, and the second on PostgreSQL."""

    inherit_cache = True

    def __init__(self, sqlite: ColumnElement[T], postgresql: ColumnElement[T]) -> None:
        super().__init__(sqlite, postgresql)
        self.type = sqlite.type

    def self_group(self, against: Any = None) -> Either[T]:
        return self  # or SQLite's conditions would be compared with 1


@compiles(Either)
def _either(element: Either[Any], compiler: SQLCompiler, **settings: Any) -> str:
    return f"({compiler.process(element.clauses.clauses[compiler.dialect.name == 'postgresql'], **settings)})"


_NOW = Either(
    type_coerce(text("(julianday('now') - 2440587.5) * 86400.0"), Double[float]()),
    type_coerce(text("date_part('epoch', statement_timestamp())"), Double[float]()),
)


def now() -> ColumnElement[float]:
    """The database's clock, in epoch seconds. Leases use it so that machines need not agree on the time."""
    return _NOW


def is_shared(db: Connection) -> bool:
    return db.dialect.name == "postgresql"


def index_text(db: Connection, texts: Sequence[tuple[int, str]]) -> None:
    """Make each text findable under its position."""
    if is_shared(db):
        columns = [position for position, _ in texts], [_words(text) for _, text in texts]
        db.exec_driver_sql("INSERT INTO event_search SELECT * FROM unnest(%b::bigint[], %b::text[])", columns)
    else:
        db.exec_driver_sql("INSERT INTO event_search (rowid, words) VALUES (?, ?)", list(texts))


def unindex_text(db: Connection, texts: Sequence[tuple[int, str]]) -> None:
    if is_shared(db):
        db.exec_driver_sql("DELETE FROM event_search WHERE rowid = ANY(%s)", ([position for position, _ in texts],))
    else:
        db.exec_driver_sql("INSERT INTO event_search (event_search, rowid, words) VALUES ('delete', ?, ?)", list(texts))


def positions_matching(phrases: Sequence[str], after: int | ColumnElement[int]) -> Select[int]:
    """The positions whose text holds every phrase. Quoting keeps a user's words from being read as operators."""
    in_sqlite = _search.c.event_search.match(" ".join('"' + phrase.replace('"', '""') + '"' for phrase in phrases))
    wanted, space = [_words(phrase) for phrase in phrases], literal_column("' '", Text)
    in_postgresql = and_(
        func.string_to_array(_search.c.words, space).bool_op("@>")(func.string_to_array(" ".join(wanted), space)),
        *(func.strpos(space + _search.c.words + space, f" {phrase} ") > 0 for phrase in wanted if " " in phrase),
    )
    is_later = Either(_search.c.rowid > after, _search.c.rowid + 0 > after)  # or PostgreSQL would read each later text
    return select(_search.c.rowid).where(Either(in_sqlite, in_postgresql), is_later)


def _words(text: str) -> str:
    """A text as FTS5's tokenizer sees it: letters and digits, in lower case and without accents."""
    if not text.isascii():
        plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text.lower())))
        text = _FOREIGN_PUNCTUATION.sub(" ", plain)
    words = text.encode().translate(_ONLY_WORDS).decode().split()
    return " ".join([word[:_LONGEST_WORD] for word in words])
