"""A request, with all that a route needs to answer it."""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from litestar import Request
from litestar.datastructures import State
from litestar.exceptions import HTTPException
from litestar.response import Stream

from tidings.errors import StoreError
from tidings.jobs.confinement import Confinement
from tidings.store import Store
from tidings.store.tokens import all_tokens
from tidings.web import access
from tidings.web.reading import Reader
from tidings.web.watching import Condition, Watcher

HOLD_SECONDS = 5.0


@dataclass(frozen=True)
class Surroundings:
    """What the server knows of the process around it."""

    allowed_paths: Sequence[Path] = ()
    has_stalled: Callable[[], bool] = lambda: False


class Site(State):
    """What all requests share."""

    store: Store
    surroundings: Surroundings
    reader: Reader
    watcher: Watcher
    loopback: bool
    """Whether only this machine can reach the socket."""


class Visit(Request[Any, Any, Any]):
    __slots__ = ()

    @property
    def site(self) -> Site:
        return cast(Site, self.app.state)

    async def admit(self) -> None:
        """Check the request against the tokens that exist at this moment."""
        self.state.tokens = await self.site.reader.read(all_tokens)
        access.admit(self, self.state.tokens, loopback=self.site.loopback)

    @property
    def may_change(self) -> bool:
        return access.may_change(self, self.state.tokens, loopback=self.site.loopback)

    @property
    def origin(self) -> str:
        """The server's address as the client knows it."""
        return f"{self.scope['scheme']}://{self.headers.get('host', '')}"

    def confinement(self) -> Confinement:
        return Confinement(self.site.surroundings.allowed_paths)

    async def hold(self, condition: Condition, seconds: float = math.inf) -> None:
        """Wait for news, a few seconds at most. Access is then checked again, so a revoked token hears none."""
        await self.site.watcher.until(condition, min(seconds, HOLD_SECONDS))
        await self.admit()


def event_stream(messages: AsyncIterator[bytes]) -> Stream:
    """Server-sent events. Once they have begun, all that a refusal or a failure can do is end them."""

    async def until_refused() -> AsyncIterator[bytes]:
        with suppress(HTTPException, StoreError):
            async for message in messages:
                yield message

    return Stream(until_refused(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
