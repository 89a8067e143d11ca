"""A host's limits, kept in Redis so that they hold across workers. Without Redis, each worker keeps to them alone."""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import cast

from redis import Redis, RedisError

from tidings.fetching import pacing

# Both go by Redis' clock, in milliseconds, so that machines need not agree on the time.
_NOW = "local time = redis.call('TIME'); local now = time[1] * 1000 + time[2] / 1000"
_TAKE_TURN = f"""{_NOW}
    local turn = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0))
    redis.call('SET', KEYS[1], string.format('%.3f', turn + ARGV[1]), 'PX', math.ceil(turn + ARGV[1] - now) + 1)
    return math.ceil(turn - now)"""
_TAKE_SLOT = f"""{_NOW}
    redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ARGV[1])
    if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
    redis.call('ZADD', KEYS[1], now, ARGV[3])
    return redis.call('PEXPIRE', KEYS[1], ARGV[1])"""
_ASK_AGAIN_SECONDS = 0.02


class SharedHost(pacing.Host):
    def __init__(self, redis: Redis, name: str) -> None:
        super().__init__()
        self._redis = redis
        self._key = f"tidings:host:{name}"
        self._take_turn = redis.register_script(_TAKE_TURN)
        self._take_slot = redis.register_script(_TAKE_SLOT)

    @contextmanager
    def slot(self) -> Iterator[None]:
        key, ticket = f"{self._key}:slots", uuid.uuid4().hex
        with super().slot(), ExitStack() as held:
            with suppress(RedisError):
                while not self._take_slot(
                    [key], [int(pacing.STALLED_SECONDS * 1000), pacing.PARALLEL_REQUESTS, ticket]
                ):
                    time.sleep(_ASK_AGAIN_SECONDS)
                held.callback(self._release, key, ticket)
            yield

    def take_turn(self, rate: float) -> float:
        with suppress(RedisError):
            return cast(int, self._take_turn([f"{self._key}:turn"], [1000 / rate])) / 1000
        return super().take_turn(rate)

    def pause(self, client: int, seconds: float) -> None:
        super().pause(client, seconds)
        with suppress(RedisError):
            self._redis.set(f"{self._key}:pause:{client}", "", px=int(seconds * 1000) + 1)

    def pause_left(self, client: int) -> float:
        left = super().pause_left(client)
        with suppress(RedisError):
            left = max(left, self._redis.pttl(f"{self._key}:pause:{client}") / 1000)
        return left

    def _release(self, key: str, ticket: str) -> None:
        with suppress(RedisError):
            self._redis.zrem(key, ticket)
