"""What of an event can be searched for, and how a user's query is read."""

import re

from tidings.errors import UsageError
from tidings.model import Event

SEARCHED_CHARACTERS = 1_000_000
MAX_QUERY_CHARACTERS = 1000

_PHRASE = re.compile(r'"([^"]*)"|(\S+)')
_WORD = re.compile(r"[^\W_]")
# These scripts put no space between words, so each character counts as a word and a word as a phrase.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def searchable_text(event: Event) -> str:
    """The index forgets an event by this text, so a change here needs a migration that rebuilds the index."""
    author = (event.author.name, event.author.email, event.author.username) if event.author else ()
    title = "" if event.content.startswith(event.title) else event.title
    return _spaced("\n".join((title, *filter(None, author), event.content[:SEARCHED_CHARACTERS])))


def phrases(query: str) -> list[str]:
    """The words and "quoted phrases" of a query. Nothing in it is an operator."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"a search can have {MAX_QUERY_CHARACTERS} characters at most")
    found = (quoted or word for quoted, word in _PHRASE.findall(query))
    return [_spaced(phrase) for phrase in found if _WORD.search(phrase)]


def _spaced(text: str) -> str:
    text = text.replace("\0", " ")
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)
