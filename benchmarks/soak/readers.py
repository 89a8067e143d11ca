"""Readers that follow the log as the manual says, through every outage."""

import sys
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from random import Random

import msgspec
from msgspec import Struct

_PATIENCE = 30


class Heard(Struct, frozen=True):
    position: int
    id: str
    source: str
    content: str
    withdrawn: bool


class _Page(Struct):
    events: list[Heard]
    next: int


class Reader(threading.Thread):
    """Follows one source, or all, and notes the last that it heard of each event."""

    def __init__(self, port: int, source: str, random: Random, done: threading.Event) -> None:
        super().__init__(daemon=True)
        self.doubles = self.connections = 0
        self._port, self._source, self._random, self._done = port, source, random, done
        self._after = 0
        self._heard: dict[str, int] = {}

    def run(self) -> None:
        while not self._done.wait(self._random.uniform(0.2, 2)):
            connection = HTTPConnection("127.0.0.1", self._port, timeout=_PATIENCE)
            with suppress(OSError, HTTPException), closing(connection):
                connection.connect()
                self.connections += 1
                self._follow(connection)

    def knows(self, log: Iterable[Heard]) -> bool:
        """Whether it has heard of all these as they now are, and of no others."""
        return self._heard == {event.id: hash(event) for event in log if self._source in ("", event.source)}

    def _follow(self, connection: HTTPConnection) -> None:
        raise NotImplementedError

    def _hear(self, event: Heard) -> None:
        self.doubles += event.position <= self._after
        self._heard[sys.intern(event.id)], self._after = hash(event), event.position


class LongPoller(Reader):
    def _follow(self, connection: HTTPConnection) -> None:
        while not self._done.wait(self._random.uniform(0, 3)):
            page = _page(connection, f"after={self._after}&source={self._source}&wait=10")
            for event in page.events:
                self._hear(event)
            self._after = page.next


class Streamer(Reader):
    def _follow(self, connection: HTTPConnection) -> None:
        connection.request("GET", f"/events/stream?source={self._source}", headers={"Last-Event-ID": self._after})
        with connection.getresponse() as stream:
            for line in stream:
                if line.startswith(b"data: ") and line.endswith(b"\n"):
                    self._hear(msgspec.json.decode(line[6:], type=Heard))
                if self._done.is_set() or self._random.random() < 0.002:  # it hangs up in the middle
                    return


def whole_log(port: int) -> list[Heard]:
    log, after = [], 0
    with closing(HTTPConnection("127.0.0.1", port, timeout=_PATIENCE)) as connection:
        while (page := _page(connection, f"after={after}")).events:
            log, after = log + page.events, page.next
    return log


def _page(connection: HTTPConnection, query: str) -> _Page:
    connection.request("GET", f"/events?format=json&limit=1000&{query}")
    reply = connection.getresponse()
    if reply.status != 200:
        raise HTTPException(reply.status)
    return msgspec.json.decode(reply.read(), type=_Page)
