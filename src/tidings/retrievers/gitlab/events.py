"""What people did on GitLab."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from tidings.model import Event, Identity, Item, Json
from tidings.retrievers.sites import realm
from tidings.retrievers.tickets import Action, Ticket
from tidings.times import epoch

_STATES: dict[str, Action] = {"closed": "closed", "merged": "merged", "reopened": "reopened", "opened": "reopened"}
_STATE_NOTE = re.compile(r"(?:Status changed to )?(closed|reopened|merged)(?: (?:via|by|with) .*| manually)?")
_REVIEW_NOTE = re.compile(r"(un)?approved this merge request|requested changes", re.IGNORECASE)
_SAME_MOMENT = 5


def unlisted_state_change(data: Json, known: list[Json]) -> list[Json]:
    """The change that led to the ticket's present state, if neither `known` nor its notes have it."""
    state = _STATES.get(data.get("state", ""))
    changes = _state_changes(data, known)
    last = changes[-1] if changes else {"state": "opened", "created_at": data["updated_at"]}
    time = data.get(f"{state}_at")
    is_later = time and epoch(time) > epoch(last["created_at"]) + _SAME_MOMENT
    if not state or (_STATES[last["state"]] == state and not is_later):
        return []
    user = data.get(f"{state}_by") or (data.get("merge_user") if state == "merged" else None)
    return [{"state": state, "created_at": time or data["updated_at"], "user": user}]


def shown_state_changes(activity: list[Json], notes: list[Json]) -> list[Json]:
    """Those in a page's activity, less the ones that an old server keeps as notes."""
    noted = {str(note["id"]) for note in notes}
    return _told_by(each | {"body": each.get("note")} for each in activity if str(each.get("id")) not in noted)


def ticket_events(item: Item) -> Iterator[Event]:
    data, scope, files = item.data, unquote(item["origin"]), item.hints["files"]

    def who(user: Json | None) -> Identity | None:
        if not user or user["username"] == "ghost" or user.get("name") == "Ghost User":
            return None
        return Identity(realm(scope), user.get("name"), None, user["username"])

    link, author = data["web_url"], who(data.get("author"))
    if item.category == "issue":
        ticket = Ticket(scope, "issue", f"#{data['iid']}", data["title"], link)
    else:
        ticket = Ticket(scope, "pull_request", f"!{data['iid']}", data["title"], link, data["target_branch"])
    involved = map(who, (*(data.get("assignees") or ()), *(data.get("reviewers") or ())))
    yield ticket.event("opened", _time(data), author, data["description"], participants=involved, files=files)
    for note in data["notes_data"]:
        if action := _action(note):
            path = (note.get("position") or {}).get("new_path")
            yield ticket.event(
                action,
                _time(note),
                who(note["author"]),
                note["body"],
                key=note["id"],
                link=f"{link}#note_{note['id']}",
                participants=[author],
                files=[path] if path else (),
            )
    # Counted, since a change has an id only where it was read with a token.
    times: Counter[str] = Counter()
    for change in _state_changes(data, item.hints["states"]):
        times[state := _STATES[change["state"]]] += 1
        merged = files if state == "merged" else ()
        yield ticket.event(
            state, _time(change), who(change["user"]), key=times[state], participants=[author], files=merged
        )


def _action(note: Json) -> Action | None:
    if not note["system"]:
        return "comment"
    if _STATE_NOTE.fullmatch(note["body"]) or note["body"].lower().startswith("mentioned in "):
        return None
    return "review" if _REVIEW_NOTE.fullmatch(note["body"]) else "changed"


def _state_changes(data: Json, known: list[Json]) -> list[Json]:
    changes = (each for each in _told_by(data["notes_data"]) + known if each["state"] in _STATES)
    return sorted(changes, key=lambda each: epoch(each["created_at"]))


def _told_by(notes: Iterable[Json]) -> list[Json]:
    return [
        {"state": match[1], "created_at": note["created_at"], "user": note["author"]}
        for note in notes
        if note["system"] and (match := _STATE_NOTE.fullmatch(note["body"] or ""))
    ]


def _time(record: Json) -> float:
    """In whole seconds, on which REST and GraphQL agree."""
    return epoch(record["created_at"]) // 1
