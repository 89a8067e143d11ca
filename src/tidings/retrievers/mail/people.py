"""The people in From, To and Cc. `email.utils` gives up on the forms that list archives write."""

import re
from functools import lru_cache

from tidings.model import Identity
from tidings.retrievers.mail.decoding import decode_words
from tidings.text import one_line

_QUOTED = r'"(?:\\.|[^"\\]){0,500}+"'
_GROUP_NAME = r'[^"<(@:,;]*+:'
_MEMBER = re.compile(rf"(?:{_GROUP_NAME})?+\s*+((?:{_QUOTED}|=\?[^?\s]*+\?.\?[^?]*+\?=|\([^()]*+\)|<[^<>]*+>|[^,;])*+)")
_BRACKETED = re.compile(rf"(?P<name>(?:{_QUOTED}|[^<(]|\([^()]*+\)|\()*+)<(?P<address>[^<>]*)>(?P<rest>.*)")
_ADDRESS = re.compile(r'(?:mailto:)?([^\s@<>",]+|"[^"]+")(?:@| at (?=\S+\.))([^\s@<>",]+)', re.IGNORECASE)
_UNBRACKETED = re.compile(r"(?P<name>[^@]+) <?(?P<address>[\w.+-]+@[\w-]+\.[\w.-]+)(?P<rest>)")
_ESCAPE = re.compile(r'\\([\\"()])')
_LONGEST = 1000


def author(value: str) -> Identity | None:
    """The one person that a header names: `Name <address>`, `address (Name)`, or either alone."""
    return _person(value[:_LONGEST])


@lru_cache(maxsize=4096)
def _person(value: str) -> Identity | None:
    text = one_line(value)
    if match := _BRACKETED.match(text) or _UNBRACKETED.fullmatch(text):
        name, address = match["name"].strip() or _comment(match["rest"]), match["address"].strip()
    else:
        name, address = _comment(text), text.partition("(")[0].strip()
    email = _email(address)
    name = _unquoted(name if name or email else address if match else text)
    if email and _email(name) == email:
        name = ""
    return Identity("mail", name or None, email) if name or email else None


def recipients(value: str) -> list[Identity]:
    """Everyone with an address in a list, including the members of its groups."""
    return [person for person in map(author, filter(None, _MEMBER.findall(value))) if person and person.email]


def _email(text: str) -> str | None:
    match = _ADDRESS.fullmatch(text)
    return f"{match[1]}@{match[2]}" if match else None


def _comment(text: str) -> str:
    return text.partition("(")[2].removesuffix(")")


def _unquoted(name: str) -> str:
    name = one_line(decode_words(name))
    while len(name) > 1 and name[0] == name[-1] and name[0] in "\"'":
        name = name[1:-1].strip()
    return _ESCAPE.sub(r"\1", name)
