"""What a poll is handed by whoever runs it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tidings.errors import Interrupted
from tidings.fetching import pacing
from tidings.folders import default_data_folder, private_folder
from tidings.model import Counts, Exchange, Item, Memory, Reply


class NoMemory:
    """The memory of a poll without a store: nothing came before it, and nothing is kept."""

    def keys(self, category: str) -> Iterator[str]:
        return iter(())

    def unseen(self, category: str) -> Iterator[str]:
        return iter(())

    def item(self, category: str, key: str) -> Item | None:
        return None

    def item_under(self, category: str, prefix: str) -> Item | None:
        return None

    def get(self, name: str) -> bytes | None:
        return None

    def get_many(self, names: Iterable[str]) -> dict[str, bytes]:
        return {}

    def put(self, name: str, value: bytes) -> None:
        pass

    def commit(self) -> None:
        pass


@dataclass(frozen=True, kw_only=True)
class Context:
    memory: Memory = field(default_factory=NoMemory)
    data_folder: Path = field(default_factory=default_data_folder)
    now: float = field(default_factory=time.time)
    """When the poll began: the only clock that a retriever has. A replay sees the recorded time."""
    patient: bool = True
    """Whether to sit out a long rate limit. If not, the client raises `RetryAt`."""
    offline: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    counts: Counts = field(default_factory=Counts)
    """Kept up to date as the poll goes, for whoever shows its progress."""
    host: Callable[[str], pacing.Host] = pacing.host
    """Gives the limits on a host, which workers on several machines can share."""
    record: Callable[[Exchange], None] | None = None
    replay: Callable[[str], Reply | None] | None = None

    def folder(self, name: str) -> Path:
        """A folder for files that can be lost without losing anything, such as mirrors."""
        return private_folder(private_folder(self.data_folder) / name)

    def sleep(self, seconds: float) -> None:
        """Pause, unless the poll is told to stop. Zero seconds only checks for that."""
        if self.stop.wait(seconds):
            raise Interrupted
