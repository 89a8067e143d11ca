"""Guessing how much mail is still to come, since counting it would take a reading of its own."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tidings.model import Expected
from tidings.retrievers.mbox.folders import walk


class Forecast:
    """Takes the unread bytes to hold as many messages as those that were read."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._first: tuple[int, int] | None = None

    def after(self, messages: int, path: Path, position: int) -> Expected | None:
        """So many are read, up to this place. The first call only sets a mark: a poll may have begun anywhere."""
        left = max(self._bytes_from.get(path, 0) - position, 0)
        messages_then, left_then = self._first = self._first or (messages, left)
        return Expected(left * (messages - messages_then) // (left_then - left)) if left < left_then else None

    @cached_property
    def _bytes_from(self) -> dict[Path, int]:
        """The size of each file together with all that are read after it."""
        paths = [each for each in walk(self._root) if isinstance(each, Path)] if self._root.is_dir() else [self._root]
        sizes, total = {}, 0
        for path in reversed(paths):
            with suppress(OSError):
                sizes[path] = total = total + path.stat().st_size
        return sizes
