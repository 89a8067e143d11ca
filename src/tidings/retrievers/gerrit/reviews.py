"""A change as REST gives it, in the shape that `gerrit query` gives over SSH, which is Perceval's."""

import re
from collections import defaultdict

from tidings.model import Json
from tidings.times import epoch

_VOTES = re.compile(r"Patch Set (\d+):((?: (?:-[\w-]+|\w[\w-]*[+-]\d+))+)$", re.MULTILINE)
_VOTE = re.compile(r"-([\w-]+)|([\w-]+)([+-]\d+)")
_FILE_TYPES = {"A": "ADDED", "D": "DELETED", "R": "RENAMED", "C": "COPIED", "W": "REWRITE"}


def review(server: str, change: Json, inline: dict[str, list[Json]]) -> Json:
    revisions = sorted(change.get("revisions", {}).items(), key=lambda each: each[1]["_number"])
    approvals, comments = _approvals(change), defaultdict(list)
    for path, found in inline.items():
        for comment in found:
            comments[comment["patch_set"]].append(_inline_comment(path, comment))
    if revisions and "labels" in change:
        approvals[revisions[-1][1]["_number"]] = _present_approvals(change)
    return _given(
        project=change["project"],
        branch=change["branch"],
        topic=change.get("topic"),
        id=change["change_id"],
        number=change["_number"],
        subject=change["subject"],
        owner=_account(change.get("owner")),
        url=f"{server}/c/{change['project']}/+/{change['_number']}",
        commitMessage=revisions[-1][1].get("commit", {}).get("message") if revisions else None,
        hashtags=change.get("hashtags") or None,
        createdOn=seconds(change["created"]),
        lastUpdated=seconds(change["updated"]),
        open=change["status"] not in ("MERGED", "ABANDONED"),
        status=change["status"],
        wip=change.get("work_in_progress"),
        private=change.get("is_private"),
        comments=list(map(_message, change.get("messages", ()))),
        patchSets=[
            _patch_set(commit, each)
            | _given(approvals=approvals[each["_number"]] or None, comments=comments.get(each["_number"]))
            for commit, each in revisions
        ],
    )


def seconds(time: str) -> int:
    return int(epoch(time))


def has_votes(message: str) -> bool:
    return bool(_VOTES.match(message))


def _patch_set(commit_id: str, revision: Json) -> Json:
    commit, files = revision.get("commit", {}), revision.get("files", {})
    uploader, author = _account(revision.get("uploader")), _account(commit.get("author"))
    return _given(
        number=revision["_number"],
        revision=commit_id,
        parents=[parent["commit"] for parent in commit.get("parents", ())],
        ref=revision["ref"],
        uploader=uploader,
        author=uploader if uploader and author and uploader.get("email") == author.get("email") else author,
        createdOn=seconds(revision["created"]),
        kind=revision.get("kind"),
        sizeInsertions=sum(file.get("lines_inserted", 0) for file in files.values()),
        sizeDeletions=sum(file.get("lines_deleted", 0) for file in files.values()),
        files=[
            _given(file=path, fileOld=file.get("old_path"), type=_FILE_TYPES.get(file.get("status"), "MODIFIED"))
            for path, file in files.items()
        ],
    )


def _message(message: Json) -> Json:
    names = {str(each["_account_id"]): each.get("name") for each in message.get("accounts_in_message", ())}
    return _given(
        id=message["id"],
        tag=message.get("tag"),
        timestamp=seconds(message["date"]),
        reviewer=_account(message.get("author")),
        message=re.sub(r"<GERRIT_ACCOUNT_(\d+)>", lambda match: names.get(match[1]) or match[0], message["message"]),
    )


def _inline_comment(path: str, comment: Json) -> Json:
    return _given(
        id=comment["id"],
        timestamp=seconds(comment["updated"]),
        file=path,
        line=comment.get("line", 0),
        reviewer=_account(comment.get("author")),
        message=comment.get("message", ""),
    )


def _approvals(change: Json) -> defaultdict[int, list[Json]]:
    """By patch set, from the messages, which are all that REST keeps of the votes on earlier ones."""
    votes = {}
    for message in change.get("messages", ()):
        if (match := _VOTES.match(message["message"])) and (author := message.get("author")):
            for removed, label, value in _VOTE.findall(match[2]):
                vote = _approval(label, int(value), message["date"], author) if label else None
                votes[int(match[1]), label or removed, author.get("_account_id")] = vote
    by_patch_set = defaultdict(list)
    for (number, _, _), vote in votes.items():
        if vote:
            by_patch_set[number].append(vote)
    return by_patch_set


def _present_approvals(change: Json) -> list[Json]:
    approvals = [
        _approval(label, vote["value"], vote.get("date", change["updated"]), vote)
        for label, votes in change["labels"].items()
        for vote in votes.get("all", ())
        if vote.get("value")
    ]
    if change.get("submitted"):
        submission = {"type": "SUBM", "value": "1", "grantedOn": seconds(change["submitted"])}
        approvals.append(submission | _given(by=_account(change.get("submitter"))))
    return approvals


def _approval(label: str, value: int, time: str, account: Json) -> Json:
    return _given(type=label, description=label, value=str(value), grantedOn=seconds(time), by=_account(account))


def _account(account: Json | None) -> Json | None:
    return {name: account[name] for name in ("name", "email", "username") if name in account} if account else None


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
