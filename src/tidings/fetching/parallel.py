"""Spreading work that other programs do over the cores, which all of this process's polls share."""

import os
import threading
from collections.abc import Callable, Collection, Generator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import islice

CORES = min(os.process_cpu_count() or 1, 8)

_POOL_NAME = "parallel"
_pool = ThreadPoolExecutor(CORES, thread_name_prefix=_POOL_NAME)


def is_working_ahead() -> bool:
    """Whether this thread is one of the shared pool's."""
    return threading.current_thread().name.startswith(_POOL_NAME)


def shares[Work](works: Collection[Work], fewest: int, most: int) -> list[list[Work]]:
    """Large shares waste least on starting up. But small ones give the first results soon, and end together."""
    shared, unshared, made = 0, iter(works), []
    while shared < len(works):
        size = max(min(shared, (len(works) - shared) // CORES, most), fewest)
        made.append(list(islice(unshared, size)))
        shared += size
    return made


def in_order[Work, Result](
    function: Callable[[Work], Result], works: Sequence[Work], pool: Executor = _pool, reach: int = 2 * CORES
) -> Generator[Result]:
    """Like `map`, working a few steps ahead. A single piece is done at once, and never queues behind a long read."""
    if len(works) == 1:
        yield function(works[0])
    else:
        yield from pool.map(function, works, buffersize=reach)
