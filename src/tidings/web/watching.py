"""Learning that the store has changed. Other processes write to it too, so the only way is to look."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection

from tidings.errors import StoreError
from tidings.store import events, sources
from tidings.store.database import last_position
from tidings.store.encoding import digest
from tidings.web.reading import Reader

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.1
_LOOKS_PER_SOURCES = 10  # how the sources are doing costs more to read, and matters less


class Pulse(Struct, frozen=True):
    """The heads of the two logs, and a text that changes whenever any source's status does."""

    events: int = 0
    items: int = 0
    sources: str = ""


Condition = Callable[[Pulse], bool]
Log = Literal["events", "items"]


def grown_past(log: Log, position: int) -> Condition:
    return lambda pulse: getattr(pulse, log) > position


class AnyChange(Struct, frozen=True):
    """The one condition for which the sources are read."""

    since: Pulse

    def __call__(self, pulse: Pulse) -> bool:
        return pulse != self.since


class Watcher:
    """One task looks at the store on behalf of all who wait, and only while someone does."""

    def __init__(self, reader: Reader) -> None:
        self.pulse = Pulse()
        self.closed = False
        self._reader = reader
        self._waiting: dict[asyncio.Future[None], Condition] = {}
        self._looking: asyncio.Task[None] | None = None

    async def until(self, condition: Condition, seconds: float) -> None:
        """Wait for the pulse to meet a condition, the time to run out or the server to stop."""
        if self.closed or condition(self.pulse):
            return
        met = asyncio.get_running_loop().create_future()
        self._waiting[met] = condition
        if not self._looking or self._looking.done():
            self._looking = asyncio.create_task(self._look())
        try:
            await asyncio.wait([met], timeout=seconds)
        finally:
            self._waiting.pop(met, None)

    def close(self) -> None:
        self.closed = True
        self._wake()

    async def _look(self) -> None:
        next_sources = 0
        for look in itertools.count():
            if is_due := look >= next_sources and any(isinstance(each, AnyChange) for each in self._waiting.values()):
                next_sources = look + _LOOKS_PER_SOURCES
            try:
                self.pulse = await self._reader.read(_pulse, None if is_due else self.pulse.sources)
            except StoreError as error:
                logger.debug("%s", error)  # those who wait will meet it themselves when their time runs out
            self._wake()
            await asyncio.sleep(_LOOK_SECONDS)
            if not self._waiting:
                return

    def _wake(self) -> None:
        for met, condition in list(self._waiting.items()):
            if self.closed or condition(self.pulse):
                del self._waiting[met]
                met.set_result(None)


def _pulse(db: Connection, known_sources: str | None) -> Pulse:
    of_sources = digest(sources.statuses(db)).hex() if known_sources is None else known_sources
    return Pulse(events.head(db), last_position(db, "items"), of_sources)
