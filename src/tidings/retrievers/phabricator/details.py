"""Putting beside each PHID in a task what it stands for, in the places where Perceval does."""

from collections.abc import Callable
from typing import Any

from tidings.model import Json

Describe = Callable[[str], Json | None]


def add_details(task: Json, describe: Describe) -> None:
    fields = task["fields"]
    fields["authorData"] = _one(fields.get("authorPHID"), describe)
    if fields.get("ownerPHID"):
        fields["ownerData"] = describe(fields["ownerPHID"])
    projects = (task.get("attachments") or {}).get("projects", {}).get("projectPHIDs", ())
    task["projects"] = [describe(phid) for phid in projects]
    for change in task["transactions"]:
        change["authorData"] = _one(change.get("authorPHID"), describe)
        kind = change.get("transactionType")
        if kind == "core:columns":
            for move in change["newValue"] or ():
                move["boardPHID_data"] = _one(move.get("boardPHID"), describe)
        elif kind in _VALUES:
            for side in "newValue", "oldValue":
                change[f"{side}_data"] = _VALUES[kind](change.get(side), describe)


def _one(value: Any, describe: Describe) -> Any:
    return describe(value) if value else None


def _policy(value: Any, describe: Describe) -> Any:
    return describe(value) if str(value).startswith("PHID-PROJ") else value


def _subscribers(value: Any, describe: Describe) -> Any:
    return [describe(phid) for phid in (value.values() if isinstance(value, dict) else value or ()) if phid]


def _projects(value: Any, describe: Describe) -> Any:
    return [describe(phid) for phid in value or () if str(phid).startswith("PHID-PROJ")]


_VALUES = {
    "reassign": _one,
    "core:edit-policy": _policy,
    "core:view-policy": _policy,
    "core:subscribers": _subscribers,
    "core:edge": _projects,
}
