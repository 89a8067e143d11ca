"""The mail in one of an inbox's git repositories. Each commit adds a message, or takes one back."""

from io import BytesIO
from typing import NamedTuple

from tidings.fetching.git import Reader


class Change(NamedTuple):
    commit: str
    time: float
    blob: str
    is_removal: bool


def changes(git: Reader, tip: str, known: str | None) -> list[Change]:
    """Those after the `known` commit, oldest first. If history was rewritten, they start where it differs."""
    listing = ("log", "--ignore-missing", "--reverse", "--format=%H %ct", "--raw", "--no-abbrev", "--no-renames")
    found, commit, time = [], "", "0"
    for line in BytesIO(git(*listing, tip, *([f"^{known}"] if known else []))):
        words = line.decode(errors="replace").split()
        if line.startswith(b":"):
            old, new, action, path = words[2:6]
            # The first format has a file for each message. The second has only `m`, or `d` for one that is removed.
            if path in ("m", "d") and action != "D":
                found.append(Change(commit, float(time), new, path == "d"))
            elif path[2:3] == "/":
                found.append(Change(commit, float(time), old if action == "D" else new, action == "D"))
        elif words:
            commit, time = words
    return found
