"""Names for sources that were given none."""

import re
from itertools import count

from sqlalchemy import Connection

from tidings.fetching.addresses import host_and_path
from tidings.jobs.settings import MAX_NAME_CHARACTERS
from tidings.store import sources

_UNTELLING = re.compile(r"all|atom|feeds?|index|latest|rss\d*", re.IGNORECASE)
_EXTENSIONS = re.compile(r"(?<=.)(?:\.(?:git|xml|rss|atom|rdf|mbox|eml|txt|zip|gz|bz2|xz|php|html))+$", re.IGNORECASE)


def stem_of(url: str) -> str:
    """The last telling part of an address."""
    host, path = host_and_path(url)
    parts = (_EXTENSIONS.sub("", part) for part in reversed(path.split("/")) if part not in ("", ".git"))
    telling = next((part for part in parts if not (host and _UNTELLING.fullmatch(part))), "")
    return telling or host.removeprefix("www.") or "source"


def fresh_name(db: Connection, stem: str) -> str:
    """The stem, numbered if it is taken."""
    stem = stem[: MAX_NAME_CHARACTERS - 10]
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    taken = sources.names_starting(db, stem)
    return next(name for name in names if name not in taken)
