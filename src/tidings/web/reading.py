"""Reading the store without blocking the event loop."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, Concatenate

from sqlalchemy import Connection

from tidings.store import Store

_READS_AT_ONCE = 6


class Reader:
    """Runs queries in threads.

    Those who ask the same thing before it has begun share one answer, so they must not change it. A crowd that one
    event has woken then costs a few queries, and still nobody gets an answer that is older than their question.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turns = asyncio.Semaphore(_READS_AT_ONCE)
        self._queued: dict[Hashable, asyncio.Task[Any]] = {}

    async def read[**P, T](
        self, query: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        question = query, repr((args, kwargs))

        def run() -> T:
            with self._store.reading() as db:
                return query(db, *args, **kwargs)

        async def run_in_turn() -> T:
            async with self._turns:
                del self._queued[question]
                return await asyncio.to_thread(run)

        if question not in self._queued:
            self._queued[question] = asyncio.create_task(run_in_turn())
        answer: T = await asyncio.shield(self._queued[question])
        return answer
