"""What people did to a bug."""

from collections import Counter
from collections.abc import Iterator

from tidings.model import Event, Identity, Item, Json
from tidings.retrievers.launchpad.client import CLOSED, name_in
from tidings.retrievers.tickets import Action, Ticket
from tidings.text import diff
from tidings.times import epoch


def bug_events(item: Item) -> Iterator[Event]:
    """They come from the bug alone, which may have a task for each of several packages."""
    task, scope = item.data, item["origin"]
    bug, messages = task["bug_data"], task["messages_data"]
    ticket = Ticket(scope, "issue", f"#{bug['id']}", bug["title"], bug["web_link"])
    # The first message is the report as it was filed.
    reporter = _identity(messages[0]["owner_data"] if messages else task["owner_data"])
    yield ticket.event("opened", epoch(bug["date_created"]), reporter, bug["description"])
    for message in messages:
        if (number := name_in(message["self_link"])) != "0" and message.get("content"):
            yield ticket.event(
                "comment",
                epoch(message["date_created"]),
                _identity(message["owner_data"]),
                message["content"],
                key=number,
                link=message.get("web_link"),
                participants=[reporter],
            )
    times: Counter[str] = Counter()
    for change in task["activity_data"]:
        if change["whatchanged"] != "bug":  # its filing, and its subscribers
            times[key := f"{change['datechanged']} {change['whatchanged']}"] += 1
            yield ticket.event(
                _action(change),
                epoch(change["datechanged"]),
                _identity(change["person_data"]),
                _described(change),
                key=f"{key} {times[key]}",
                participants=[reporter],
            )


def _action(change: Json) -> Action:
    was_closed, is_closed = change["oldvalue"] in CLOSED, change["newvalue"] in CLOSED
    if not change["whatchanged"].endswith(": status") or was_closed == is_closed:
        return "changed"
    return "closed" if is_closed else "reopened"


def _described(change: Json) -> str:
    what, old, new = change["whatchanged"], change["oldvalue"], change["newvalue"]
    if what == "description":
        return f"{what}:\n{diff(old or '', new or '')}"
    return f"{what}: {old} → {new or 'none'}" if old else f"{what}: {new or change.get('message') or ''}"


def _identity(person: Json) -> Identity | None:
    return Identity("launchpad.net", person["display_name"], None, person["name"]) if person else None
