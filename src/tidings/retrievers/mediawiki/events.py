"""The events of a MediaWiki's revisions and log entries."""

import re
from collections.abc import Iterator
from urllib.parse import urlencode

from msgspec.structs import replace

from tidings.model import Event, Identity, Item, Json
from tidings.retrievers.mediawiki.changes import revisions_of
from tidings.retrievers.sites import realm
from tidings.retrievers.wikis import WikiPage, renaming
from tidings.times import epoch

_NEW_REDIRECT = re.compile(r"@@ -0,0 \+1\b.*\n\+#\w+ ?\[\[:?(.+?)\]\]")


def wiki_events(item: Item) -> Iterator[Event]:
    wiki, data = item.hints["wiki"], item.data
    if item.category == "page":
        for revision in revisions_of([data]):
            yield replace(_of_revision(wiki, revision), key=str(revision["revid"]))
    elif "logid" in data:
        yield _of_log_entry(wiki, data)
    elif not _is_side_effect(data):
        yield _of_revision(wiki, data)


def _of_revision(wiki: str, revision: Json) -> Event:
    page = WikiPage(wiki, revision["title"], _link(wiki, curid=revision["pageid"]))
    link = _link(wiki, diff="prev", oldid=revision["revid"])
    time = epoch(revision["timestamp"])
    return page.event("edit", time, _author(wiki, revision), link, revision.get("comment"), revision.get("diff"))


def _of_log_entry(wiki: str, entry: Json) -> Event:
    time, author, reason = epoch(entry["timestamp"]), _author(wiki, entry), entry.get("comment")
    thread = _link(wiki, curid=entry["logpage"]) if entry.get("logpage") else None
    if entry["type"] == "move":
        title = entry["params"]["target_title"]
        page, link = WikiPage(wiki, title, thread), _link(wiki, title=title)
        return page.event("move", time, author, link, reason, renaming(entry["title"], title))
    link = _link(wiki, title="Special:Log", logid=entry["logid"])
    return WikiPage(wiki, entry["title"], thread).event("delete", time, author, link, reason)


def _is_side_effect(revision: Json) -> bool:
    """Whether the wiki wrote it by itself: to note a move or protection, or to leave a redirect behind a move."""
    if revision["diff"] == "":
        return bool(revision["parentid"])
    redirect, summary = _NEW_REDIRECT.match(revision["diff"] or ""), revision.get("comment", "")
    return bool(redirect and f"[[{redirect[1]}]]" in summary and f"[[{revision['title']}]]" in summary)


def _author(wiki: str, record: Json) -> Identity | None:
    user = record.get("user", "").rpartition(">")[2]  # an imported edit's user has their home wiki in front
    return Identity(realm(wiki), username=user) if user else None


def _link(wiki: str, **query: object) -> str:
    return f"{wiki}/index.php?{urlencode(query)}"
