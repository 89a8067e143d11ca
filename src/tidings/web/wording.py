"""The words, icons and colours that stand for stored values."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tidings.model import Artifact, Event
from tidings.store.references import COMMITS, DIFFS, TICKETS, place

_HUES = 8
_EXCERPT_CHARACTERS = 160
_QUOTED = re.compile(r"^(?:\s*[>|].*|.*(?:wrote|writes):\s*|On .*\d.*)$", re.MULTILINE)


class Kind(NamedTuple):
    """An icon, what one event is called, and the verb that a row needs besides its icon."""

    icon: str
    noun: str
    verb: str = ""


_KINDS = {
    "GIT_COMMIT": Kind("commit", "commit"),
    "SVN_REVISION": Kind("commit", "revision"),
    "MAIL_MESSAGE": Kind("mail", "mail"),
    "FEED_ENTRY": Kind("feed", "post"),
    "WIKI_EDIT": Kind("page", "edit", "edited"),
    "WIKI_MOVE": Kind("page", "move", "moved"),
    "WIKI_DELETE": Kind("page", "deletion", "deleted"),
    "FORUM_TOPIC": Kind("comment", "topic", "started"),
    "FORUM_POST": Kind("comment", "post", "replied to"),
    "CHAT_MESSAGE": Kind("comment", "message"),
    "RELEASE_PUBLISHED": Kind("release", "release", "released"),
    "BUILD_FINISHED": Kind("build", "build"),
    "DOCUMENT_PUBLISHED": Kind("page", "document"),
    "DOCUMENT_REVISED": Kind("page", "revision", "revised"),
}
for _ticket, _noun, _icon in ("ISSUE", "issue", "issue"), ("PULL_REQUEST", "pull request", "pull"):
    _KINDS |= {
        f"{_ticket}_OPENED": Kind(_icon, _noun, "opened"),
        f"{_ticket}_REOPENED": Kind(_icon, "update", "reopened"),
        f"{_ticket}_CHANGED": Kind("event", "update", "changed"),
        f"{_ticket}_COMMENT": Kind("comment", "comment", "commented on"),
        f"{_ticket}_REVIEW": Kind("review", "review", "reviewed"),
        f"{_ticket}_CLOSED": Kind("closed", "update", "closed"),
        f"{_ticket}_MERGED": Kind("merged", "merge", "merged"),
    }
_ARTIFACT_ICONS = {"issue": "issue", "pull_request": "pull", "thread": "comment", "release": "release", "job": "build"}


def kind(event_type: str) -> Kind:
    return _KINDS.get(event_type, Kind("event", "event"))


def words(name: str) -> str:
    return name.replace("_", " ").capitalize().replace("Svn", "SVN")


def artifact_icon(artifact: Artifact) -> str:
    return _ARTIFACT_ICONS.get(artifact.kind, "page")


def is_nameless(artifact: Artifact) -> bool:
    """Whether its name is an id or an address, so that people know it by its first event's title."""
    return artifact.kind == "thread" or "://" in artifact.name


def short_place(scope: str) -> str:
    """`flask` for a path, `pallets/flask` for a forge's repository, and the host for a whole site."""
    parts = place(scope).split("/")
    return "/".join(parts[-1:] if not parts[0] else parts[1:][-2:] or parts)


def ticket(event: Event) -> str:
    return event.artifacts[0].name if event.artifacts and event.artifacts[0].kind in TICKETS else ""


def excerpt(event: Event) -> str:
    """The start of what was said, for an event whose title is only that of its ticket or thread."""
    if event.type in COMMITS or event.type in DIFFS or event.content.startswith(event.title[:100] or "\0"):
        return ""
    start = event.content[:1500]
    said = _QUOTED.sub("", start) if ">" in start or "|" in start else start
    return " ".join(said[: 3 * _EXCERPT_CHARACTERS].split())[:_EXCERPT_CHARACTERS]


def reason(why: tuple[str, Sequence[Artifact]], event: Event) -> str:
    """Why an event concerns the viewer."""
    cause, artifacts = why
    is_reply = event.type.endswith(("_COMMENT", "_REVIEW"))
    if cause == "mentioned":
        return "Mentions you"
    if cause == "addressed":
        return "To you" if event.type == "MAIL_MESSAGE" else "Reply" if is_reply else "Involves you"
    first = artifacts[0] if artifacts else None
    if first and first.kind == "file":
        return first.name.rpartition("/")[2] + (f" +{len(artifacts) - 1}" if artifacts[1:] else "")
    if cause == "watched" or not first:
        return "Watched"
    if is_reply or first.kind == "thread":
        return "Reply"
    return "You took part" if first.kind in TICKETS else "You edited this"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def short(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


@lru_cache(4096)
def initials(name: str) -> str:
    letters = re.findall(r"(?<!\w)\w", name.partition("@")[0]) or ["?"]
    return "".join(letters[:1] + letters[1:][-1:]).upper()


def hue(person: str) -> int:
    return zlib.crc32(person.encode()) % _HUES
