"""Carrying on from an earlier `fetch`, which has no store to hold its checkpoint."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec

from tidings.errors import NotFound
from tidings.fetching.addresses import local_path
from tidings.fetching.git import Mirror, is_repository
from tidings.model import Item, Json, Step
from tidings.retrievers.git.options import GitCheckpoint


class Bookmark:
    """The checkpoint of the last fetch that ran to its end. A mirror's refs would skip what a killed one left."""

    def __init__(self, mirror: Mirror, category: str, *, is_users: bool) -> None:
        self._mirror = mirror
        self._is_users = is_users
        name = hashlib.sha256(os.fsencode(f"{mirror.url}\0{mirror.path.absolute()}\0{category}")).hexdigest()[:32]
        self._path = mirror.context.folder("bookmarks") / name

    def start(self, *, resume: bool) -> Json | None:
        mirror = self._mirror
        if not local_path(mirror.url) and not is_repository(mirror.path):
            self._write(None)
        if not resume:
            return None
        if self._path.exists():
            return msgspec.json.decode(self._path.read_bytes(), type=Json | None)
        # A clone that another program has read so far.
        return {"tips": mirror.snapshot().refs.tips} if self._is_users and is_repository(mirror.path) else None

    def following(self, steps: Iterator[Step]) -> Iterator[Step]:
        step = None
        for step in steps:
            yield step
        if isinstance(step, GitCheckpoint):
            self._mirror.context.memory.commit()
            self._write(step)

    def _write(self, checkpoint: GitCheckpoint | None) -> None:
        with NamedTemporaryFile(dir=self._path.parent, delete=False) as draft:
            draft.write(msgspec.json.encode(checkpoint))
        Path(draft.name).replace(self._path)


def from_commit(commit: str, steps: Iterator[Step]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Item) and step.key.startswith(commit):
            yield step
            yield from steps
            return
    raise NotFound(f"there is no commit {commit} to recover from")
