"""What people did to an issue."""

from collections.abc import Iterator

from tidings.model import Event, Identity, Item, Json
from tidings.retrievers.sites import (
    field_change,
    realm,
)
from tidings.retrievers.tickets import Action, Ticket
from tidings.times import epoch


def issue_events(item: Item) -> Iterator[Event]:
    issue, site = item.data, item["origin"].rstrip("/")
    ticket = Ticket(site, "issue", f"#{issue['id']}", issue["subject"], f"{site}/issues/{issue['id']}")
    author = _person(site, issue, "author")
    yield ticket.event("opened", epoch(issue["created_on"]), author, issue.get("description"))
    for journal in issue.get("journals", ()):
        time, user, key = epoch(journal["created_on"]), _person(site, journal, "user"), journal["id"]
        link = f"{ticket.link}#change-{key}"
        if journal.get("notes"):
            yield ticket.event("comment", time, user, journal["notes"], key=key, link=link, participants=[author])
        if details := journal.get("details"):
            statuses = item.hints["statuses"]
            content = "\n".join(_described(detail, statuses) for detail in details)
            yield ticket.event(_action(details, statuses), time, user, content, key=key, link=link)


def statuses_of(issue: Json) -> set[str]:
    details = [detail for journal in issue.get("journals", ()) for detail in journal.get("details", ())]
    return {str(detail.get(side)) for detail in filter(_is_status, details) for side in ("old_value", "new_value")}


def _is_status(detail: Json) -> bool:
    return (detail.get("property"), detail.get("name")) == ("attr", "status_id")


def _status(detail: Json, side: str, statuses: Json) -> Json:
    return statuses.get(str(detail.get(side))) or {"name": "(removed)"}


def _action(details: list[Json], statuses: Json) -> Action:
    for detail in filter(_is_status, details):
        was, now = (bool(_status(detail, side, statuses).get("is_closed")) for side in ("old_value", "new_value"))
        if was != now:
            return "closed" if now else "reopened"
    return "changed"


def _described(detail: Json, statuses: Json) -> str:
    kind, name, old, new = detail["property"], detail["name"], detail.get("old_value"), detail.get("new_value")
    if _is_status(detail):
        old, new = (_status(detail, side, statuses)["name"] for side in ("old_value", "new_value"))
    elif name.endswith("_id"):  # the journal has only the numbers of the assignee, version and so on
        old, new = (value and f"no. {value}" for value in (old, new))
    label = {"attachment": "attachment", "cf": f"custom field {name}"}.get(kind, name.removesuffix("_id"))
    return field_change(label.replace("_", " "), old, new)


def _person(site: str, record: Json, role: str) -> Identity | None:
    """Redmine hands a deleted user's work to Anonymous."""
    name, profile = (record.get(role) or {}).get("name"), record.get(f"{role}_data") or {}
    if not profile.get("login") and name in (None, "Anonymous"):
        return None
    return Identity(realm(site), name, profile.get("mail"), profile.get("login"))
