"""What people did, according to an entry of the timeline."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from tidings.model import Event, Identity, Item
from tidings.retrievers.rss import entries
from tidings.retrievers.sites import realm
from tidings.retrievers.tickets import Action, Ticket
from tidings.retrievers.wikis import WikiPage

_ACTIONS: dict[str, Action] = {
    "newticket": "opened",
    "closedticket": "closed",
    "reopenedticket": "reopened",
    "editedticket": "comment",
}


def entry_events(item: Item) -> Iterator[Event]:
    entry, site, time = item.data, item["origin"].rstrip("/"), item["updated_on"]
    kind = entry["tags"][0]["term"] if entry.get("tags") else ""
    title, link, text = entry["title"], entry["link"], entries.text_of(entry)
    author = _person(site, entry.get("author", ""))
    if kind in _ACTIONS and (named := re.search(r"#(\d+) \((.*)\)", title)):
        # A comment is in paragraphs, and the list of changed fields is not.
        says_nothing = kind == "editedticket" and not re.search("<(?!i>|/|br)", entry.get("summary", ""))
        ticket = Ticket(site, "issue", f"#{named[1]}", named[2], link.partition("#")[0])
        yield ticket.event("changed" if says_nothing else _ACTIONS[kind], time, author, text, link=link)
    elif kind == "batchmodify":
        for number in re.findall(r"\d+", unquote(link.rpartition("id=")[2])):
            ticket = Ticket(site, "issue", f"#{number}", title, f"{site}/ticket/{number}")
            yield ticket.event("changed", time, author, text, key=number)
    elif kind == "wiki":
        address = link.partition("?")[0]
        name = unquote(address.removeprefix(site).partition("/wiki/")[2]) or "WikiStart"
        comment = re.sub(r"\s*\(\w+\)$", "", text) if "action=diff" in entry.get("summary", "") else text
        yield WikiPage(site, name, address).event("edit", time, author, link, comment)
    else:
        yield Event(type="FEED_ENTRY", title=title, time=time, content=text, link=link, author=author)


def _person(site: str, written: str) -> Identity | None:
    """Trac has a login, an address or both, and shows strangers only the start of an address."""
    name, _, address = (part.strip(" >") for part in written.partition("<"))
    if "@" in name and not address:
        name, address = "", name
    email = address if "@" in address and "…" not in address else None
    name = name or ("" if email else address)
    if name in ("", "anonymous") and not email:
        return None
    is_login = bool(name) and not address and " " not in name
    return Identity(realm(site), None if is_login else name or None, email, name if is_login else None)
