"""Limits on what this process asks of one host, shared by all its polls."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

PARALLEL_REQUESTS = 6  # as many as a browser makes
STALLED_SECONDS = 2.0


class Host:
    def __init__(self) -> None:
        self._slots = threading.Semaphore(PARALLEL_REQUESTS)
        self._lock = threading.Lock()
        self._next_turn = 0.0
        self._paused_until: dict[int, float] = {}

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Hold one of the host's few slots. Stalled requests do not keep other sources out for long."""
        held = self._slots.acquire(timeout=STALLED_SECONDS)
        try:
            yield
        finally:
            if held:
                self._slots.release()

    def take_turn(self, rate: float) -> float:
        """Book a request at `rate` a second, and return the seconds until its turn."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + 1 / rate
        return turn - now

    def pause(self, client: int, seconds: float) -> None:
        self._paused_until[client] = time.time() + seconds

    def pause_left(self, client: int) -> float:
        return self._paused_until.get(client, 0) - time.time()


@cache
def host(name: str) -> Host:
    return Host()
