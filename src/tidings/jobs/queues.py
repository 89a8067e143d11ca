"""The two queues that an extension's worker is handed."""

import time
from collections import deque
from collections.abc import Mapping
from queue import Empty
from typing import Any

import msgspec

from tidings.jobs.sources import add_address
from tidings.jobs.wishes import wish_of
from tidings.model import Json
from tidings.store import Store, following, items

_AT_ONCE = 200
_LOOK_SECONDS = 0.2
_SAVE_SECONDS = 1.0


class StoredItems:
    """Every item version, in the order in which they were stored. Each comes again until it is said to be done."""

    def __init__(self, store: Store, follower: str) -> None:
        self._store = store
        self._follower = follower
        with store.reading() as db:
            self._done = self._saved = following.positions(db, follower).get("items", 0)
        self._saved_at = time.monotonic()
        self._waiting: deque[items.Version] = deque()

    def get(self, *, timeout: float | None = None) -> Json:
        deadline = None if timeout is None else time.monotonic() + timeout
        while not self._waiting:
            self.save()
            with self._store.reading() as db:
                versions, reached = items.versions_following(db, self._done, _AT_ONCE)
            self._waiting.extend(versions)
            if not versions:
                self._done = reached
                if deadline is not None and time.monotonic() >= deadline:
                    raise Empty
                time.sleep(_LOOK_SECONDS)
        item: Json = msgspec.json.decode(self._waiting[0].published)
        return item

    def task_done(self) -> None:
        self._done = self._waiting.popleft().position
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        if self._done != self._saved:
            with self._store.writing() as db:
                following.advance(db, self._follower, {"items": self._done})
            self._saved, self._saved_at = self._done, time.monotonic()


class NewAddresses:
    """What is put here is a source by the time that `put` returns. An address that ever was one is left as it is."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def put(self, thing: str | Mapping[str, Any], /) -> None:
        """`thing` is an address, or a table like the config's [[source]]."""
        add_address(self._store, wish_of({"url": thing} if isinstance(thing, str) else thing), only_if_new=True)
