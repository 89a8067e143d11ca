"""What people did, according to an issue, a pull request or a release."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from tidings.model import Artifact, Event, Identity, Item, Json
from tidings.retrievers.sites import realm
from tidings.retrievers.tickets import Action, Ticket
from tidings.times import epoch

_DELETED_USER = "ghost"
_SAME_MOMENT = 5  # seconds: a merge and its closing, or a closing and `closed_at`, differ a little
_VERDICTS = {"APPROVED": "Approved", "CHANGES_REQUESTED": "Changes requested", "DISMISSED": "Dismissed"}


def identity(origin: str, user: Json | None, profile: Json | None = None) -> Identity | None:
    if not user or user.get("login") in (None, _DELETED_USER):
        return None
    profile = profile or {}
    return Identity(realm(origin), profile.get("name") or None, profile.get("email") or None, user["login"])


def ticket_of(origin: str, data: Json) -> Ticket:
    is_pull_request = "base" in data or "pull_request" in data
    return Ticket(
        origin,
        "pull_request" if is_pull_request else "issue",
        f"#{data['number']}",
        data["title"],
        data.get("html_url"),
        (data.get("head") or {}).get("ref"),
    )


def review_text(review: Json) -> str:
    return "\n\n".join(filter(None, (_VERDICTS.get(review["state"]), review.get("body"))))


def ticket_events(item: Item) -> Iterator[Event]:
    data, origin = item.data, item["origin"]
    ticket = ticket_of(origin, data)
    if ticket.kind != item.category:  # the issues include the pull requests, which have a source of their own
        return
    state_changes = item.hints.get("state_changes", [])
    profiles = {profile["login"]: profile for profile in _profiles(data, state_changes) if profile}

    def person(user: Json | None) -> Identity | None:
        return identity(origin, user, user and profiles.get(user.get("login")))

    def written(action: Action, writing: Json, time: str, text: str | None, **more: Any) -> Event:
        return ticket.event(
            action, epoch(time), person(writing.get("user")), text, link=writing.get("html_url"), **more
        )

    files = [file["filename"] for file in data.get("files_data", ())]
    assignees = map(person, data.get("assignees") or ())
    yield written("opened", data, data["created_at"], data.get("body"), participants=assignees, files=files)
    for comment in data.get("comments_data", ()):
        yield written("comment", comment, comment["created_at"], comment.get("body"), key=comment["id"])
    for comment in data.get("review_comments_data", ()):
        key, paths = f"inline {comment['id']}", filter(None, [comment.get("path")])
        yield written("comment", comment, comment["created_at"], comment.get("body"), key=key, files=paths)
    for review in data.get("reviews_data", ()):
        if review.get("submitted_at") and (text := review_text(review)):  # one with no text only holds comments
            yield written("review", review, review["submitted_at"], text, key=review["id"])
    occurrences: Counter[tuple[str, float]] = Counter()
    for action, time, actor in _state_changes(data, state_changes):
        occurrences[action, time] += 1
        key = f"{time:.0f} {occurrences[action, time]}"
        yield ticket.event(action, time, person(actor), key=key, files=files if action == "merged" else ())


def release_events(item: Item) -> Iterator[Event]:
    data, origin = item.data, item["origin"]
    yield Event(
        type="RELEASE_PUBLISHED",
        title=data.get("name") or data["tag_name"],
        time=epoch(data.get("published_at") or data["created_at"]),
        content=data.get("body") or "",
        link=data.get("html_url"),
        author=identity(origin, data.get("author")),
        artifacts=(Artifact(origin, "release", data["tag_name"]),),
    )


def _state_changes(data: Json, known: list[Json]) -> list[tuple[Action, float, Json | None]]:
    """The known changes, and the last one as the ticket itself tells it. A merge is not also a closing."""
    changes: list[tuple[Action, float, Json | None]] = [
        (change["event"], epoch(change["created_at"]), change["user"]) for change in known
    ]
    data = data.get("pull_request", {}) | data  # as an issue, a pull request has the time of its merge in there
    last: Action = "merged" if data.get("merged") or data.get("merged_at") else "closed"
    if data.get("state") != "closed" or not (when := data.get(f"{last}_at") or data.get("closed_at")):
        return changes
    ended = epoch(when) - _SAME_MOMENT
    if last == "merged":
        earlier = max((index for index, change in enumerate(changes) if change[0] == "reopened"), default=-1)
        changes = [change for index, change in enumerate(changes) if index <= earlier or change[0] != "closed"]
    if not any(action == last and (time >= ended or last == "merged") for action, time, _ in changes):
        changes.append((last, epoch(when), data.get(f"{last}_by")))
    return changes


def _profiles(data: Json, state_changes: list[Json]) -> Iterator[Json | None]:
    yield from (change.get("user_data") for change in state_changes)
    yield from (data.get("user_data"), data.get("merged_by_data"), *data.get("assignees_data", ()))
    for name in "comments_data", "review_comments_data", "reviews_data":
        yield from (writing.get("user_data") for writing in data.get(name, ()))
