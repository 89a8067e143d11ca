"""A task's item, as its events."""

from collections.abc import Iterator

from tidings.model import Event, Identity, Item, Json
from tidings.retrievers.sites import realm
from tidings.retrievers.tickets import Action, Ticket

# A site can name its own statuses, and a transaction does not say which kind it sets.
_USUALLY_CLOSED = frozenset({"resolved", "wontfix", "invalid", "duplicate", "spite", "declined", "closed", "done"})


def task_events(item: Item) -> Iterator[Event]:
    task, fields, site = item.data, item.data["fields"], item["origin"].rstrip("/")
    host, name = realm(site), f"T{task['id']}"
    ticket = Ticket(site, "issue", name, fields.get("name") or name, f"{site}/{name}")
    history = sorted(task["transactions"], key=lambda each: (int(each["dateCreated"]), int(each["transactionID"])))
    written = [each["newValue"] for each in history if each["transactionType"] == "description"]
    description = (fields.get("description") or {}).get("raw", written[-1] if written else "")
    yield ticket.event("opened", fields["dateCreated"], _person(fields["authorData"], host), description)

    closed = _USUALLY_CLOSED | {fields["status"]["value"]} if fields.get("dateClosed") else _USUALLY_CLOSED
    for change in history:
        time, number = int(change["dateCreated"]), change["transactionID"]
        author, link = _person(change["authorData"], host), f"{ticket.link}#{number}"
        if change.get("comments"):
            yield ticket.event("comment", time, author, change["comments"], key=number, link=link)
        if told := _told(change, closed, is_at_creation=time == fields["dateCreated"]):
            assignee = _person(change["newValue_data"], host) if change["transactionType"] == "reassign" else None
            yield ticket.event(told[0], time, author, told[1], key=number, link=link, participants=[assignee])


def _told(change: Json, closed: frozenset[str], *, is_at_creation: bool) -> tuple[Action, str] | None:
    kind, old, new = change["transactionType"], change.get("oldValue"), change.get("newValue")
    if is_at_creation and not old and kind != "mergedinto":
        return None
    if kind == "status":
        action: Action = "changed" if (old in closed) == (new in closed) else "closed" if new in closed else "reopened"
        return action, f"status: {old} → {new}"
    if kind == "mergedinto":
        return "closed", "merged into another task"
    if kind == "reassign":
        old, new = (
            (change[side] or {}).get("fields", {}).get("username") for side in ("oldValue_data", "newValue_data")
        )
        return "changed", f"assignee: {old or 'nobody'} → {new or 'nobody'}"
    return ("changed", f"{kind}: {old} → {new}") if kind in ("title", "priority") else None


def _person(described: Json | None, host: str) -> Identity | None:
    """A user, or an application such as Herald."""
    if not described:
        return None
    if user := described.get("fields"):
        return Identity(host, user.get("realName") or None, None, user.get("username"))
    return Identity(host, described.get("fullName"), None, described.get("name"))
