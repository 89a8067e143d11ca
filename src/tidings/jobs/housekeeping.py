"""Keeping the disk and the memory from filling up with what is no longer needed."""

import ctypes
import gc
import time
from contextlib import suppress

from tidings.jobs.sources import discard_files
from tidings.model import RAW_CACHE_SECONDS
from tidings.store import Store, history, recordings, sources
from tidings.workers import TimerProcWorker

_WORK_WORTH_A_TRIM = 1.5  # seconds of processor time
_IDLE_SHARE = 0.1  # of one core
_M_ARENA_MAX = -8


def tidy(store: Store) -> None:
    """Drop old raw replies, and what removed sources have left in the store and on this machine."""
    recordings.prune(store)
    history.prune(store, RAW_CACHE_SECONDS)
    # A source may have been removed from another machine. Each is dealt with once, since `fetch` shares the mirrors.
    mark, since = store.folder / "tidied", 0.0
    with suppress(FileNotFoundError, ValueError):
        since = float(mark.read_text())
    with store.reading() as db:
        removed = sources.removed_after(db, since)
    for url, removed_at in removed:
        discard_files(store, url)
        mark.write_text(repr(removed_at))


class Housekeeper(TimerProcWorker):
    interval = 600

    def __init__(self, store: Store) -> None:
        super().__init__("housekeeper")
        self._store = store

    def main_func(self) -> None:
        tidy(self._store)


class Trimmer(TimerProcWorker):
    """Hands free memory back to the system once a spell of work is over. The allocator alone would keep it."""

    interval = 3

    def __init__(self, store: Store) -> None:
        super().__init__("trimmer")
        self._store = store
        self._at_last_turn = self._at_last_trim = time.process_time()
        _ask_glibc("mallopt", _M_ARENA_MAX, 2)  # each of many threads would otherwise leave its own gaps

    def main_func(self) -> None:
        spent = time.process_time()
        is_idle = spent - self._at_last_turn < _IDLE_SHARE * self.interval
        if is_idle and spent - self._at_last_trim > _WORK_WORTH_A_TRIM:
            self._trim()
            self._at_last_trim = time.process_time()
        self._at_last_turn = time.process_time()

    def _trim(self) -> None:
        self._store.rest()
        gc.collect()
        _ask_glibc("malloc_trim", 0)


def _ask_glibc(function: str, *arguments: int) -> None:
    with suppress(AttributeError):  # another C library
        getattr(ctypes.CDLL(None), function)(*arguments)
