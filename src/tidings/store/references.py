"""Finding what an event's text refers to. What is meant is worked out later, by `links`, so no I/O is done here.

The log forgets an event's references by finding them again, so a change here needs a migration that rebuilds them.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple
from urllib.parse import unquote

from tidings.model import Artifact, Event
from tidings.store.encoding import content_id

SCANNED_CHARACTERS = 20_000
MOST_REFERENCES = 100
TICKETS = "issue", "pull_request"
COMMITS = "GIT_COMMIT", "SVN_REVISION"
DIFFS = "WIKI_EDIT", "DOCUMENT_REVISED"

_SHORTEST_HASH = 7
_LONGEST_ADDRESS = 2000
_REMEMBERED = 1024  # signatures and footers repeat their addresses

WEB_ADDRESS = re.compile(r"""https?://[^\s<>"]*[^\s<>"'.,:;!?)\]}`*]""")

# Every stored text goes through these. Each begins with a fixed character, which makes a search many times quicker.
_ADDRESS = re.compile(r"""(://[^\s<>"]*[^\s<>"'.,:;!?)\]}`*])""")
_NUMBERS = {sign: re.compile(rf"{sign}[1-9]\d{{0,8}}\b(?! +0x)") for sign in "#!"}  # but not a frame of a backtrace
_DASHED = re.compile(r"-(?<=[A-Z0-9h]-)[1-9]\d{0,8}\b")
_LOGIN = re.compile(r"@(?<![\w.`]@)([A-Za-z][\w-]*(?:\.[\w-]+)*)")
# These search the text's shape, in which each digit is a 0, or each hexadecimal digit is.
_DECIMAL = bytes.maketrans(b"123456789T", b"000000000r")
_HEXADECIMAL = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_HASH = re.compile(rb"0000000(?<![\w/=#.-]0000000)0{0,57}(?![\w@/-])")
_LETTERED = re.compile(rb"r0(?<!\wr0)0{0,8}(?![\w-]|\.0)")
_SPELLED = re.compile(rb" 0(?:(?<=\b[Bb]ug 0)|(?<=\b[Ii]ssue 0))0{0,8}(?![\w-]|\.0)")

_REPOSITORY = re.compile(r"(?<![\w./-])[\w.-]+/[\w./-]*\w$")
_PROJECT_KEY = re.compile(r"(?<![\w/-])(?:[A-Z][A-Z0-9_]+|gh)$")
_PREFIX = re.compile(r"(?i)(?:^|[^\w&]|\b(?:pr|bug|issue|gh))$")
_FORGE_PAGE = re.compile(r"/(issues|pulls?|pull-requests|merge_requests|commits?)/([0-9a-f]+)(?:[/.?]|$)")
_WIKI_PAGE = re.compile(r"(?:/wiki/|[?&]title=|/index\.php/)([^?&]+)")
_QUOTED = re.compile(r"\n>.*")
_RENAME = re.compile(r"^R (.+) → (.+?)(?: \(\+\d+ -\d+\))?$", re.MULTILINE)


class Reference(NamedTuple):
    """`name` is `#12`, `PROJ-34`, a hash, `r123`, an address or a login. `scope` is a place that the text names."""

    kind: Literal["ticket", "commit", "revision", "address", "page", "login"]
    name: str
    scope: str = ""

    @property
    def key(self) -> int:
        """Equal for all references that could mean the same."""
        return _key(self.kind, self.name)


@lru_cache(_REMEMBERED)
def place(address: str) -> str:
    """An address in the spelling that all its variants share."""
    rest = address.partition("://")[2] or address
    return rest.partition("#")[0].lower().removeprefix("www.").rstrip("/").removesuffix(".git")


def home(event: Event) -> str:
    """The repository, tracker or list that an event happened in."""
    return place(event.artifacts[0].scope) if event.artifacts else ""


def login(host: str, username: str) -> Reference:
    return Reference("login", f"{username}@{host}".lower())


def made_by(event: Event) -> list[Reference]:
    return list(dict.fromkeys(reference for _, reference in written_in(event)))


def written_in(event: Event) -> Iterator[tuple[str, Reference]]:
    return islice(written(_own_words(event), home(event)), MOST_REFERENCES)


def answered_by(event: Event) -> list[Reference]:
    """The addresses that mean this event. Commits and tickets are also known by their names."""
    if event.type == "GIT_COMMIT":
        return []
    pages = [_page(each.scope, each.name) for each in event.artifacts if each.kind == "page" and "://" not in each.name]
    return [*pages, Reference("address", place(event.link))] if event.link else pages


def renamed(event: Event) -> list[tuple[Artifact, Artifact]]:
    """The old and the new of each artifact that an event renames."""
    if " → " not in event.content:
        return []
    touched = {each.name: each for each in event.artifacts}
    pairs = ((old, touched[new]) for old, new in _RENAME.findall(event.content) if new in touched and new != old)
    return list(dict.fromkeys((Artifact(new.scope, new.kind, old), new) for old, new in pairs))


def written(text: str, within: str) -> Iterator[tuple[str, Reference]]:
    """The references in a text from the place `within`, each with the words that make it."""
    if "://" in text:
        pieces = _ADDRESS.split(text)
        for address in pieces[1::2]:
            yield from _in_address(address[:_LONGEST_ADDRESS])
        text = " ".join(pieces[::2])
    for sign, pattern in _NUMBERS.items():
        for match in pattern.finditer(text) if sign in text else ():
            before = _before(text, match)
            if other := _REPOSITORY.search(before):
                yield other[0] + match[0], Reference("ticket", match[0], other[0].lower())
            elif _PREFIX.search(before):
                yield match[0], Reference("ticket", match[0])
    for match in _DASHED.finditer(text):
        if project := _PROJECT_KEY.search(_before(text, match)):
            words = project[0] + match[0]
            yield words, Reference("ticket", f"#{match[0][1:]}" if project[0] in ("GH", "gh") else words)
    if "@" in text and (host := within.partition("/")[0]):
        yield from ((match[0], login(host, match[1])) for match in _LOGIN.finditer(text))
    yield from _by_shape(text)


def _by_shape(text: str) -> Iterator[tuple[str, Reference]]:
    plain = text.encode("ascii", "replace")
    decimal, hexadecimal = plain.translate(_DECIMAL), plain.translate(_HEXADECIMAL)
    if (start := hexadecimal.find(b"0000000")) >= 0:
        for match in _HASH.finditer(hexadecimal, start):
            if not (words := text[match.start() : match.end()]).isalpha():
                yield words, Reference("commit", words)
    for match in _LETTERED.finditer(decimal):
        words = text[match.start() : match.end()]
        yield words, Reference("revision" if words[0] == "r" else "ticket", words)
    if b"ug 0" in decimal or b"ssue 0" in decimal:
        for match in _SPELLED.finditer(decimal):
            words = text[match.start() + 1 : match.end()]
            yield words, Reference("ticket", f"#{words}")


@lru_cache(_REMEMBERED)
def _in_address(written: str) -> tuple[tuple[str, Reference], ...]:
    address = place(written)
    found = [Reference("address", address)]
    if forge := _FORGE_PAGE.search(address):
        scope, (section, name) = address[: forge.start()].removesuffix("/-"), forge.groups()
        if section.startswith("commit"):
            found = [Reference("commit", name)] if len(name) >= _SHORTEST_HASH else []
        else:
            found.insert(0, Reference("ticket", ("!" if section == "merge_requests" else "#") + name, scope))
    elif wiki := _WIKI_PAGE.search(address):
        found.insert(0, _page(address, unquote(wiki[1])))
    return tuple((written, each) for each in found)


@lru_cache(_REMEMBERED)
def _key(kind: str, name: str) -> int:
    return content_id((kind, name[:_SHORTEST_HASH] if kind == "commit" else name))


def _page(site: str, title: str) -> Reference:
    return Reference("page", f"{place(site).partition('/')[0]} {title.replace('_', ' ').lower()}")


def _before(text: str, match: re.Match[str]) -> str:
    """What stands right before a match, back to the last space."""
    return text[max(match.start() - 100, 0) : match.start()].rpartition(" ")[2]


def _own_words(event: Event) -> str:
    """What the author wrote: no list of files, quotation, signature, old line of a diff or repeated title."""
    text = event.content[:SCANNED_CHARACTERS]
    if event.type in COMMITS:
        return (text.rpartition("\n\n")[0] or event.title) if event.artifacts and text == event.content else text
    if event.type == "MAIL_MESSAGE":
        text = _QUOTED.sub("", f"\n{text}").partition("\n-- \n")[0]
    elif event.type in DIFFS:
        text = "\n".join(line for line in text.split("\n") if not line.startswith(("-", " ", "@@")))
    elif event.artifacts and event.artifacts[0].kind in TICKETS and not event.type.endswith("_OPENED"):
        return text
    return f"{event.title}\n{text}"
