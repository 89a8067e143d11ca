"""What people did on Gitea."""

import json
from collections.abc import Iterator

from tidings.model import Artifact, Event, Identity, Item, Json
from tidings.retrievers.sites import realm
from tidings.retrievers.tickets import Action, Ticket
from tidings.times import epoch

_GHOST = -1
_ACTIONS: dict[str, Action] = {"comment": "comment", "close": "closed", "reopen": "reopened", "merge_pull": "merged"}
_VERDICTS = {"APPROVED": "Approved", "REQUEST_CHANGES": "Requested changes"}


def ticket_events(item: Item) -> Iterator[Event]:
    issue, scope = item.data, item["origin"]

    def who(record: Json, role: str = "user") -> Identity | None:
        return _identity(scope, record.get(role), record.get("original_author") if role == "user" else None)

    pull = issue.get("pull_data") or {}
    branch = (pull.get("base") or {}).get("ref")
    name = f"#{issue['number']}"
    ticket = Ticket(scope, "pull_request" if pull else "issue", name, issue["title"], issue["html_url"], branch)
    files = [file["filename"] for file in issue.get("files_data", ())]
    assignees = [_identity(scope, user) for user in issue.get("assignees") or ()]
    yield ticket.event(
        "opened", epoch(issue["created_at"]), who(issue), issue["body"], participants=assignees, files=files
    )
    for entry in issue["timeline_data"]:
        action = _ACTIONS.get(entry["type"], "changed")
        content = entry["body"] if entry["type"] in _ACTIONS else _change(entry)
        if content is not None:
            yield ticket.event(
                action,
                epoch(entry["created_at"]),
                who(entry),
                content,
                key=entry["id"],
                link=entry.get("html_url"),
                participants=[who(entry, "assignee"), who(issue)],
                files=files if action == "merged" else (),
            )
    if issue.get("closed_at") and not any(each["type"] in ("close", "merge_pull") for each in issue["timeline_data"]):
        ending: Action = "merged" if pull.get("merged") else "closed"  # an imported one has no entry for it
        yield ticket.event(ending, epoch(issue["closed_at"]), who(pull, "merged_by"), files=files)
    for review in issue.get("reviews_data", ()):
        if content := "\n\n".join(filter(None, (_VERDICTS.get(review["state"]), review["body"]))):
            time, link = epoch(review["submitted_at"]), review["html_url"]
            yield ticket.event("review", time, who(review), content, key=review["id"], link=link)
        for each in review["comments_data"]:
            time, link = epoch(each["created_at"]), each["html_url"]
            yield ticket.event(
                "comment", time, who(each), each["body"], key=each["id"], link=link, files=[each["path"]]
            )


def release_events(item: Item) -> Iterator[Event]:
    release, scope = item.data, item["origin"]
    yield Event(
        type="RELEASE_PUBLISHED",
        title=release["name"] or release["tag_name"],
        time=epoch(release["published_at"]),
        content=release["body"],
        link=release["html_url"],
        author=_identity(scope, release["author"]),
        artifacts=(Artifact(scope, "release", release["tag_name"]),),
    )


def _identity(scope: str, user: Json | None, original_author: str | None = None) -> Identity | None:
    host = realm(scope)
    if original_author:  # a login on the site that it was imported from, which may be someone else's here
        return Identity(host, original_author)
    if not user or user["id"] == _GHOST:
        return None
    email = user.get("email") or ""
    return Identity(host, user.get("full_name") or None, None if "@noreply." in email else email or None, user["login"])


def _change(entry: Json) -> str | None:
    """A timeline's entry in words, unless it is one that nobody would call news."""
    assignee = (entry.get("assignee") or {}).get("login") or (entry.get("assignee_team") or {}).get("name", "")
    removed = entry.get("removed_assignee")
    match entry["type"]:
        case "change_title":
            return f"Title: {entry['old_title']} → {entry['new_title']}"
        case "change_target_branch":
            return f"Target branch: {entry['old_ref']} → {entry['new_ref']}"
        case "milestone":
            old, new = ((entry.get(name) or {}).get("title", "none") for name in ("old_milestone", "milestone"))
            return f"Milestone: {old} → {new}"
        case "label" if entry.get("label"):
            return f"{'Added' if entry['body'] else 'Removed'} the label {entry['label']['name']}"
        case "assignees":
            return f"{'Unassigned' if removed else 'Assigned'} {assignee}"
        case "review_request":
            return f"{'No longer asks' if removed else 'Asked'} {assignee} for a review"
        case "pull_push" if entry["body"].startswith("{"):
            push = json.loads(entry["body"])
            commits = [commit[:10] for commit in push.get("commit_ids") or ()]
            return f"Force-pushed {' → '.join(commits)}" if push.get("is_force_push") else f"Pushed {' '.join(commits)}"
    return None
