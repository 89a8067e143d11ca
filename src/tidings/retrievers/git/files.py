"""A commit's files, from the listing that git prints with `-z --raw`, as Perceval's `files`."""

import re
from collections.abc import Mapping

from tidings.model import Json

# The modes and ids of all sides, the action, the source of a rename or copy (which has a score), and the path.
CHANGE = re.compile(r":+([^\0]*) (\w+)(?:(?<=\d)\0([^\0]*))?\0([^\0]*)\0")

# The old and the new mode, the old and the new id as git shortens them, and the lines added and removed.
Counted = tuple[str, str, str, str, str, str]


def parse_files(listing: str) -> list[Json]:
    files = []
    for sides, action, source, path in CHANGE.findall(listing):
        words = sides.split()
        half = len(words) // 2
        file = {"modes": words[:half], "indexes": words[half:], "action": action, "file": source or path}
        files.append(file | {"newfile": path} if source else file)
    return files


def counted_files(listing: str, counts: Mapping[str, Counted]) -> list[Json]:
    files = []
    for sides, action, source, path in CHANGE.findall(listing):
        old_mode, new_mode, old, new, added, removed = counts[sides]
        file = {
            "modes": [old_mode, new_mode],
            "indexes": [old, new],
            "action": action,
            "file": source or path,
            "added": added,
            "removed": removed,
        }
        files.append(file | {"newfile": path} if source else file)
    return files


def merge_files(against_first_parent: list[Json], against_all: list[Json]) -> list[Json]:
    """A merge counts lines against its first parent, and has an action only where it differs from every parent."""
    for file in against_first_parent:
        del file["modes"], file["indexes"], file["action"]
    if not against_all:
        return against_first_parent
    files = {by_name(file): file for file in against_first_parent}
    for file in against_all:
        files[file["file"]] = files.get(file["file"], {}) | file
        files[file["file"]].pop("newfile", None)
    return sorted(files.values(), key=by_name)


def by_name(file: Json) -> str:
    """The path that a file ends up with, which is unique where the old one is not."""
    name: str = file.get("newfile") or file["file"]
    return name
