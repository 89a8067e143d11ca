"""The id, username and display name that a person gets unless somebody chooses others."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import count, filterfalse

from sqlalchemy import Connection, select

from tidings.errors import UsageError
from tidings.model import Identity
from tidings.people.addresses import is_role, unrelayed
from tidings.people.rows import with_values
from tidings.store.encoding import digest, indexable
from tidings.store.tables import people

_NOT_IN_USERNAME = re.compile(r"[^\w.-]+")
_LONGEST_USERNAME = 40
_OPAQUE = re.compile(
    r"(?:\w+:)*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?::.*)?|[0-9a-f]{24,}"  # Atlassian's
    r"|[UWB](?=.*\d)[A-Z0-9]{8,}|JIRAUSER\d+|user\d{3,}|\d+"
)


def person_id(identity_id: int, own_address: str | None) -> str:
    """An id from the address is the same in every store."""
    return digest(own_address or identity_id)[:8].hex()


def unused_person_id(db: Connection, identity_id: int, own_address: str | None) -> str:
    wanted = person_id(identity_id, own_address)
    while db.scalar(select(people.c.id).where(people.c.id == wanted)):
        wanted = digest((wanted, identity_id))[:8].hex()
    return wanted


def display_name(identity: Identity) -> str | None:
    return indexable(unrelayed(identity.name or "")) or None


def best_name(identities: Sequence[Identity]) -> str | None:
    """The first that has several words, in the most careful of its spellings: with capitals, and then accents."""
    written = list(filter(None, map(display_name, identities)))
    if len(written) < 2:
        return next(iter(written), None)
    plain = _plain(max(written, key=lambda name: " " in name))
    alike = (name for name in written if _plain(name) == plain)
    return max(alike, key=lambda name: (not (name.islower() or name.isupper()), not name.isascii()))


def usernames_for(identity: Identity, address: str | None) -> list[str]:
    """Short, readable names for a new person, the best first."""
    mailbox = (address or "").rpartition("@")[0]
    mailbox = re.sub(r"^\d+\+", "", mailbox).partition("+")[0]  # GitHub's 123+login, and ines+lists
    spellings = login_of(identity), "" if is_role(mailbox) else mailbox, display_name(identity) or ""
    usernames = [username for each in spellings if not _OPAQUE.fullmatch(each) and (username := _as_username(each))]
    return usernames or [_as_username(spellings[2] or identity.email or identity.username or "") or "someone"]


def login_of(identity: Identity) -> str:
    """Nothing where the service gives only an id that nobody would know the person by."""
    login = (identity.username or "").partition("@")[0]
    return "" if _OPAQUE.fullmatch(login) else login


def is_nameless(identity: Identity) -> bool:
    return not (identity.name or identity.email or login_of(identity))


def chosen_username(text: str) -> str:
    username = unicodedata.normalize("NFKC", text).strip().lower().rstrip(".")
    if not 0 < len(username) <= 2 * _LONGEST_USERNAME or _NOT_IN_USERNAME.search(username):
        raise UsageError(
            f"{text!r} cannot be a username: use up to {2 * _LONGEST_USERNAME} letters, digits, '.', '_' and '-'"
        )
    return username


def free_usernames(db: Connection, wanted: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each person's first free username. Whoever finds all of theirs taken gets a piece of their id after it."""
    given: dict[str, str] = {}
    holders: dict[str, str] = {}
    for attempt in count():
        trying = {person: _attempt(person, names, attempt) for person, names in wanted.items() if person not in given}
        if not trying:
            break
        taken = with_values(db, select(people.c.username, people.c.id), people.c.username, trying.values())
        holders |= {row.username: row.id for row in taken}
        given |= {person: name for person, name in trying.items() if holders.setdefault(name, person) == person}
    return given


def _attempt(person: str, usernames: Sequence[str], number: int) -> str:
    pieces = number - len(usernames) + 1
    return usernames[number] if pieces < 1 else f"{usernames[0]}-{(person * pieces)[: 4 * pieces]}"


def _as_username(text: str) -> str:
    return unicodedata.normalize("NFC", _NOT_IN_USERNAME.sub("-", _plain(text)).strip("-._")[:_LONGEST_USERNAME])


def _plain(text: str) -> str:
    """In lower case and without accents."""
    if not text.isascii():
        text = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", text)))
    return text.lower()
