"""Counting the lines that files gained and lost, which is most of git's work.

A merge repeats the changes of the commits that it merges. So each distinct change becomes one file in a pair of
scratch trees, and git compares those.
"""

from collections.abc import Iterable

from tidings.fetching.git import Reader
from tidings.retrievers.git.files import CHANGE, Counted

_ABSENT = "000000"
_COMPARISON = ("-c", "core.deltaBaseCacheLimit=6m", "diff-tree", "--raw", "--abbrev", "--numstat")


def count_lines(read: Reader, listings: Iterable[str]) -> dict[str, Counted]:
    """Each change in these listings, by its modes and whole ids."""
    paths = {sides: path for listing in listings for sides, _, _, path in CHANGE.findall(listing)}
    if not paths:
        return {}
    # Git packs a file's versions together, each as a difference from the next. In this order it needs little cache.
    changes = sorted(paths, key=paths.__getitem__)[::-1]
    before, after, moves = [], [], []
    for number, sides in enumerate(changes):
        old_mode, new_mode, old, new = sides.split()
        name = f"{number:09}"
        if (old_mode, old) == (new_mode, new):
            moves.append(sides)  # git would pass over it, and only as a new file says whether it is binary
        elif old_mode != _ABSENT:
            before.append((old_mode, name, old))
        if new_mode != _ABSENT:
            after.append((new_mode, name, new))

    with read.scratch_tree(before) as old_tree, read.scratch_tree(after) as new_tree:
        words = read(*_COMPARISON, old_tree, new_tree).decode().replace(":", "").split()
    # Each file has a line of six words, and after all those a line of three.
    raw, counts = words[: 6 * len(changes)], words[6 * len(changes) :]
    rows = zip(raw[::6], raw[1::6], raw[2::6], raw[3::6], counts[::3], counts[1::3], strict=True)
    counted = dict(zip(changes, rows, strict=True))
    for sides in moves:
        _, mode, _, blob, _, nothing = counted[sides]
        counted[sides] = mode, mode, blob, blob, nothing, nothing
    return counted
