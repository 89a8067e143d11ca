"""What people did, according to a version of a page."""

from collections.abc import Iterator

from tidings.model import Event, Item
from tidings.retrievers.atlassian import person
from tidings.retrievers.confluence.versions import text_of
from tidings.retrievers.wikis import WikiPage, renaming


def version_events(item: Item) -> Iterator[Event]:
    data, site, time = item.data, item["origin"].rstrip("/"), item["updated_on"]
    author, link = person(site, data["version"].get("by")), data["content_url"]
    page = WikiPage(site, data["title"], f"{site}/pages/viewpage.action?pageId={data['id']}")
    if "happened" in data:
        yield page.event(data["happened"], time, None, link, data["text"])
    elif data["type"] == "comment":
        page = WikiPage(site, data["title"].removeprefix("Re: "), None)
        text = text_of(data) if data["version"]["number"] == 1 else item.hints["diff"]
        yield page.event("comment", time, author, link, text)
    elif data["type"] in ("page", "blogpost"):
        message, change = data["version"].get("message"), item.hints["diff"]
        if renamed := item.hints["old_title"] not in (None, data["title"]):
            yield page.event("move", time, author, link, message, renaming(item.hints["old_title"], data["title"]))
        if change or not renamed:
            yield page.event("edit", time, author, link, message, change)
