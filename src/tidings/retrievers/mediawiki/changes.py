"""A wiki's single changes: its revisions with their diffs, and the moves and deletions in its log."""

from collections.abc import Callable, Iterator, Sequence
from itertools import batched

from tidings.fetching.listing import Page, Place
from tidings.model import Json
from tidings.retrievers.mediawiki.client import PROPERTIES, MediaWikiClient
from tidings.text import diff
from tidings.times import iso

# With their texts this takes five requests at most, which fits Wikimedia's tightest limit of ten a minute.
EDITS_AT_ONCE = 100


def edits(client: MediaWikiClient) -> Callable[[Place], Page]:
    question = {"list": "allrevisions", "arvdir": "newer", "arvlimit": EDITS_AT_ONCE, "arvprop": PROPERTIES}
    return _listing(client, question, "arvstart", lambda answer: revisions_of(answer.get("allrevisions", ())))


def log(client: MediaWikiClient) -> Callable[[Place], Page]:
    question = {"list": "logevents", "ledir": "newer", "lelimit": "max"}
    return _listing(client, question, "lestart", lambda answer: answer.get("logevents", []))


def _listing(
    client: MediaWikiClient, question: Json, start: str, records_of: Callable[[Json], list[Json]]
) -> Callable[[Place], Page]:
    following: Json = {}

    def ask(place: Place) -> Page:
        nonlocal following
        answer = client.query(question | {start: iso(place.since)} | (following if place.page else {}))
        following = answer.get("continue", {})
        return Page(records_of(answer.get("query", {})), bool(following))

    return ask


def revisions_of(pages: Sequence[Json]) -> list[Json]:
    """Each revision with its page's id and title, oldest first."""
    revisions = [
        {name: page[name] for name in ("pageid", "ns", "title")} | revision
        for page in pages
        for revision in page["revisions"]
    ]
    return sorted(revisions, key=lambda revision: revision.get("timestamp", ""))


def with_diffs(client: MediaWikiClient, revisions: list[Json]) -> Iterator[Json]:
    """Each revision with its `diff`, which is None where either side is hidden or gone."""
    for some in batched(revisions, EDITS_AT_ONCE):
        ids = {number for revision in some for name in ("revid", "parentid") if (number := revision.get(name))}
        texts: dict[int | None, str | None] = {0: ""}
        texts.update(client.texts(sorted(ids)).items())
        for revision in some:
            old, new = texts.get(revision.get("parentid")), texts.get(revision.get("revid"))
            yield revision | {"diff": None if old is None or new is None else diff(old, new)}


def is_move(entry: Json) -> bool:
    return entry.get("type") == "move" and "title" in entry


def is_deletion(entry: Json) -> bool:
    return (entry.get("type"), entry.get("action")) == ("delete", "delete") and "title" in entry


def rewritten_page(entry: Json) -> int | None:
    """The page whose past this log entry changed, by bringing in or hiding revisions that keep their old dates."""
    if entry.get("type") == "import" or entry.get("action") in ("restore", "revision"):
        return entry.get("pageid") or None
    return None
