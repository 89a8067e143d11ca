"""Finding the files and Maildirs under a path."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tidings.model import SetAside

_VERSION_CONTROL = frozenset({".git", ".hg", ".svn"})
_DELIVERED = ("new", "cur")  # in the order that mail moves, so that a listing misses none
_MAILDIR = frozenset({*_DELIVERED, "tmp"})


class Maildir(NamedTuple):
    path: Path

    def changed_at(self) -> list[float]:
        """Every delivery and every move changes one of these times."""
        return [folder.stat().st_mtime for folder in self._folders()]

    def files(self) -> dict[str, str]:
        """The path of each message, under a name that stays when it is moved or flagged."""
        found: dict[str, str] = {}
        for folder in self._folders():
            with os.scandir(folder) as entries:
                found |= {
                    f"{self.path}:{entry.name.partition(':')[0]}": entry.path
                    for entry in entries
                    if entry.is_file() and not entry.name.startswith(".")
                }
        return found

    def _folders(self) -> list[Path]:
        return [folder for name in _DELIVERED if (folder := self.path / name).is_dir()]


def walk(root: Path) -> Iterator[Path | Maildir | SetAside]:
    """Everything under a folder, by name, with a folder's own files before those of its subfolders."""
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if folder == root:
                raise
            yield SetAside(str(folder), error.strerror or str(error))
            continue
        subfolders = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)} - _VERSION_CONTROL
        if "cur" in subfolders or {"new", "tmp"} <= subfolders:  # archives and git drop the empty ones
            subfolders -= _MAILDIR
            yield Maildir(folder)
        for entry in entries:
            path = Path(entry.path)
            if entry.is_symlink() and (refusal := refuse_way_out(path, root)):
                yield refusal
            elif os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
                yield path
        pending += [folder / name for name in sorted(subfolders, reverse=True)]


def refuse_way_out(path: Path, root: Path) -> SetAside | None:
    """Whoever may add one folder as a source must not get to read others through it."""
    if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
        return None
    return SetAside(str(path), "it is a link that leads out of the folder; add its target as a source")
