"""The versions of the pages that a search has listed, in Data Center's shape, and what each one changed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice

from tidings.errors import MALFORMED
from tidings.model import Json
from tidings.retrievers.confluence.client import ConfluenceClient
from tidings.text import html_to_text
from tidings.times import epoch

_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_REFERENCE = re.compile(r'<(?:ri:\w+|time)\s(?>[^<>]*?(?:content-title|filename|value|datetime)="([^"<>]*)")[^<>]*>')
_BLOCK = re.compile(r"<(/?)ac:(?:task|parameter|structured-macro|layout-cell)(?=[\s>])")


def id_of(version: Json) -> str:
    return f"{version['id']}#v{version['version']['number']}"


def time_of(version: Json) -> float:
    return epoch(version["version"]["when"])


def is_older(version: Json, since: float) -> bool:
    try:
        return time_of(version) < since
    except MALFORMED:  # it will be set aside
        return False


def text_of(version: Json) -> str:
    """The storage format is XHTML, with code in CDATA and the targets of links in attributes."""
    markup = version.get("body", {}).get("storage", {}).get("value", "")
    markup = _CDATA.sub(lambda code: f"<pre>{escape(code[1])}</pre>", markup)
    return html_to_text(_BLOCK.sub(r"<\1div", _REFERENCE.sub(r"[\1]", markup)))


def on_data_center(client: ConfluenceClient, contents: Sequence[Json], since: float) -> Iterator[Iterable[Json]]:
    """For each content, oldest first: its versions from `since` on, after the one before them."""

    def recent(content: Json) -> list[Json]:
        found = (client.version(content["id"], number) for number in range(_latest(content), 0, -1))
        return _back_to(filter(None, found), since)

    if since:
        yield from client.each(recent, contents)
        return
    # All are wanted, so even those of one page can be asked for side by side.
    wanted = [(content["id"], number + 1) for content in contents for number in range(_latest(content))]
    answers = client.each(lambda version: client.version(*version), wanted)
    for content in contents:
        yield filter(None, islice(answers, _latest(content)))


def on_cloud(client: ConfluenceClient, contents: Sequence[Json], since: float) -> Iterator[Iterable[Json]]:
    """The same, from Cloud, which gives many versions at once and only the ids of their authors."""

    def recent(content: Json) -> list[Json]:
        collection = {"page": "pages", "blogpost": "blogposts"}.get(content["type"])
        if content["type"] == "comment":
            is_inline = content.get("extensions", {}).get("location") == "inline"
            collection = "inline-comments" if is_inline else "footer-comments"
        if not collection:
            return [content]
        return _back_to((_reshaped(content, each) for each in client.versions(collection, content["id"])), since)

    authors = [content["version"].get("by") or {} for content in contents]
    users = {author.get("accountId"): author for author in authors}
    for versions in client.each(recent, contents):
        ids = [version["version"].get("by", {}).get("accountId") for version in versions]
        unknown = sorted(set(filter(None, ids)) - users.keys())
        users.update({account: {"accountId": account} for account in unknown} | client.users(unknown))
        for version, account in zip(versions, ids, strict=True):
            if account:
                version["version"]["by"] = users[account]
        yield versions


def _latest(content: Json) -> int:
    return int(content["version"]["number"])


def _back_to(newest_first: Iterable[Json], since: float) -> list[Json]:
    found = []
    for version in newest_first:
        found.append(version)
        if is_older(version, since):
            break
    return found[::-1]


def _reshaped(content: Json, version: Json) -> Json:
    then = version.get(content["type"]) or {}
    is_latest = version["number"] == _latest(content)
    return {
        "id": content["id"],
        "type": content["type"],
        "status": "current" if is_latest else "historical",
        "title": then.get("title") or content["title"],
        "body": then.get("body") or {},
        "history": content.get("history", {}) | {"latest": is_latest},
        "version": {
            "by": {"accountId": version.get("authorId")},
            "when": version.get("createdAt"),
            **{name: version.get(name) for name in ("number", "message", "minorEdit")},
        },
        "_links": content["_links"],
    }
