"""The events of a Jira issue."""

from collections.abc import Iterator, Mapping

from tidings.model import Event, Item, Json
from tidings.retrievers.atlassian import person
from tidings.retrievers.sites import field_change
from tidings.retrievers.tickets import Action, Ticket
from tidings.times import epoch

# Jira logs these by itself, as cards are dragged about and time is booked.
_BOOKKEEPING = frozenset({"Rank", "Workflow", "WorklogId", "timeestimate", "timespent"})


def issue_events(item: Item) -> Iterator[Event]:
    issue, fields, site, done = item.data, item.data["fields"], item["origin"].rstrip("/"), item.hints["done"]
    ticket = Ticket(site, "issue", issue["key"], fields["summary"], f"{site}/browse/{issue['key']}")
    reporter = person(site, fields.get("reporter") or fields.get("creator"))
    yield ticket.event("opened", epoch(fields["created"]), reporter, fields.get("description"))
    for comment in issue["comments_data"]:
        time, author, key = epoch(comment["created"]), person(site, comment.get("author")), comment["id"]
        link = f"{ticket.link}?focusedCommentId={key}"
        yield ticket.event("comment", time, author, comment.get("body"), key=key, link=link, participants=[reporter])
    closed = False
    for history in sorted(histories_of(issue), key=lambda history: (epoch(history["created"]), int(history["id"]))):
        if changed := [change for change in history["items"] if change["field"] not in _BOOKKEEPING]:
            was_closed, closed = closed, _is_closed_after(changed, done, closed)
            action: Action = "changed" if closed == was_closed else "closed" if closed else "reopened"
            content = "\n".join(field_change(c["field"], c.get("fromString"), c.get("toString")) for c in changed)
            author = person(site, history.get("author"))
            yield ticket.event(action, epoch(history["created"]), author, content, key=history["id"])


def histories_of(issue: Json) -> list[Json]:
    return list((issue.get("changelog") or {}).get("histories", ()))


def statuses_of(issue: Json) -> set[str]:
    """The ids of the statuses that the issue was moved to."""
    changes = [change for history in histories_of(issue) for change in history.get("items", ())]
    return {str(change.get("to")) for change in changes if change.get("field") == "status"}


def _is_closed_after(changed: list[Json], done: Mapping[str, bool | None], closed: bool) -> bool:
    by_field = {change["field"]: change for change in changed}
    if "resolution" in by_field:
        return bool(by_field["resolution"].get("toString"))
    is_done = done.get(str(by_field["status"].get("to"))) if "status" in by_field else None
    return closed if is_done is None else is_done
