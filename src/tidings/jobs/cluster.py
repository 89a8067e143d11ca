"""The distributed engine. Redis only tells workers which sources are due, so losing it loses nothing.

The queues are kept equal to what SQL says is due. A message that is lost is therefore sent again at the next turn,
and one that comes twice does no harm, since only one worker can claim the source.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

from tidings.credentials import conceal, split_credentials
from tidings.errors import TidingsError, UsageError, missing_extra
from tidings.folders import this_machine
from tidings.jobs.engine import Engine
from tidings.store.leases import Candidate
from tidings.workers import ProcWorker

try:
    from redis import Redis, RedisError
    from redis.backoff import NoBackoff
    from redis.retry import Retry
    from rq import Queue
    from rq.exceptions import DequeueTimeout
    from rq.serializers import JSONSerializer

    from tidings.jobs.shared_limits import SharedHost
except ImportError:
    raise missing_extra("cluster", "Redis") from None

QUEUES = ("update", "create", "retry", "archive")


class Cluster:
    def __init__(self, url: str) -> None:
        self.name, credentials = split_credentials(url)
        conceal([credentials.get("password", "")])
        try:
            self._redis = Redis.from_url(url, socket_timeout=5, socket_connect_timeout=2, retry=Retry(NoBackoff(), 1))
        except ValueError:
            raise UsageError("Redis is written like redis://host:6379/0, or with rediss:// for TLS") from None
        self.host = cache(lambda name: SharedHost(self._redis, name))

    def ping(self) -> None:
        with self._explained():
            self._redis.ping()

    def offer(self, due: Iterable[Candidate]) -> None:
        """Put each of these in its queue, unless it is there."""
        by_queue = defaultdict(list)
        for each in due:
            by_queue[each.queue, each.machine].append(str(each.id))
        with self._explained():
            for place, source_ids in by_queue.items():
                queue = self._queue(*place)
                waiting = set(queue.get_job_ids())
                if missing := [each for each in source_ids if each not in waiting]:
                    queue.enqueue_many([Queue.prepare_data("poll", job_id=each, timeout=-1) for each in missing])

    def take(self, queue_name: str, wait: int | None) -> int | None:
        """The id of the next source in a queue, if one comes within `wait` seconds."""
        queues = [self._queue(queue_name, this_machine()), self._queue(queue_name, None)]
        with self._explained(), suppress(DequeueTimeout):
            if found := Queue.dequeue_any(queues, wait, self._redis, serializer=JSONSerializer):
                self._redis.delete(found[0].key)
                return int(found[0].id)  # nothing else of it is used, so what is in Redis cannot name code to run
        return None

    def _queue(self, name: str, machine: str | None) -> Queue:
        # The prefix keeps clear of a King Arthur that still uses this Redis.
        full_name = f"tidings:{name}" + (f"@{machine}" if machine else "")
        return Queue(full_name, self._redis, serializer=JSONSerializer)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RedisError as error:
            raise TidingsError(f"Redis at {self.name} failed: {error}") from error


class Lane(ProcWorker):
    """Runs one queue's jobs, one at a time. Each queue has its own, so a long first read holds up no other poll."""

    def __init__(self, queue: str, cluster: Cluster, engine: Engine, *, burst: bool) -> None:
        super().__init__(f"queue {queue}")
        self._queue = queue
        self._cluster = cluster
        self._engine = engine
        self._burst = burst

    def main_func(self) -> None:
        source_id = self._cluster.take(self._queue, None if self._burst else 1)
        if source_id is not None and not self.stopping.is_set():
            self._engine.run(source_id, self._queue)
        elif self._burst:
            self.stop()
