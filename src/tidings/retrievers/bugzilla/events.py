"""What people did to a bug."""

from collections import Counter
from collections.abc import Iterator

from tidings.model import Event, Identity, Item, Json
from tidings.retrievers.sites import (
    field_change,
    realm,
)
from tidings.retrievers.tickets import Action, Ticket
from tidings.times import epoch


def bug_events(item: Item) -> Iterator[Event]:
    bug, site = item.data, item["origin"].rstrip("/")
    ticket = Ticket(site, "issue", f"#{bug['id']}", bug["summary"], f"{site}/show_bug.cgi?id={bug['id']}")
    reporter = _person(site, bug, bug.get("creator"))
    comments = {comment.get("count", place): comment for place, comment in enumerate(bug["comments"])}
    yield ticket.event("opened", epoch(bug["creation_time"]), reporter, comments.pop(0, {}).get("text"))
    for count, comment in comments.items():
        time, author = epoch(comment["creation_time"]), _person(site, bug, comment.get("creator"))
        link, key = f"{ticket.link}#c{count}", comment["id"]
        yield ticket.event("comment", time, author, comment["text"], key=key, link=link, participants=[reporter])
    seen: Counter[str] = Counter()  # history has no ids
    for entry in bug["history"]:
        seen[entry["when"]] += 1
        if changed := [change for change in entry["changes"] if change["field_name"] != "cc"]:
            content = "\n".join(field_change(c["field_name"], c["removed"], c["added"]) for c in changed)
            author, key = _person(site, bug, entry.get("who")), f"{entry['when']} {seen[entry['when']]}"
            yield ticket.event(_action(changed), epoch(entry["when"]), author, content, key=key)


def _action(changed: list[Json]) -> Action:
    """Sites name their own statuses, but only a closed bug has a resolution."""
    for change in changed:
        was, now = (change[side] not in ("", "---") for side in ("removed", "added"))
        if change["field_name"] == "resolution" and was != now:
            return "closed" if now else "reopened"
    return "changed"


def _person(site: str, bug: Json, login: str | None) -> Identity | None:
    """A login is an address, of which strangers may be shown only the start. Only the reporter's name stays known."""
    if not login:
        return None
    name = bug.get("creator_detail", {}).get("real_name") or None if login == bug.get("creator") else None
    return Identity(realm(site), name, login) if "@" in login else Identity(realm(site), name, username=login)
