"""The routes that watch the server itself."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from litestar import Response, get, route
from litestar.exceptions import ServiceUnavailableException
from sqlalchemy import Connection
lazy from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
lazy from prometheus_client.core import GaugeMetricFamily

from tidings.model import Health
from tidings.store import following, sources
from tidings.web.visit import Visit

Gauge = tuple[str, str, str, Mapping[str, float]]  # a name, what it tells, its label, and the value for each label


@route(
    "/health", http_method=["GET", "HEAD"], summary="Whether the server reads its store and schedules", security=[{}]
)
async def health(request: Visit) -> dict[str, str]:
    if request.site.surroundings.has_stalled():  # admitting the request has already read the store
        raise ServiceUnavailableException("the scheduler has stalled; the server's log says why")
    return {"status": "ok"}


@get("/metrics", summary="Metrics for Prometheus", media_type="text/plain")
async def metrics(request: Visit) -> Response[bytes]:
    text = await request.site.reader.read(_exposition, request.site.surroundings.has_stalled())
    return Response(text, media_type="text/plain; version=0.0.4")


def _exposition(db: Connection, stalled: bool) -> bytes:
    class Gauges:
        def collect(self) -> Iterator[GaugeMetricFamily]:
            yield GaugeMetricFamily("tidings_scheduler_stalled", "1 while /health fails", stalled)
            for name, description, label, values in _gauges(db):
                family = GaugeMetricFamily(f"tidings_{name}", description, labels=[label])
                for key, value in values.items():
                    family.add_metric([key], value)
                yield family

    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(Gauges())
    return generate_latest(registry)


def _gauges(db: Connection) -> Iterator[Gauge]:
    statuses = {status.source.name: status for status in sources.statuses(db)}
    healths = Counter(status.health for status in statuses.values())
    yield "sources", "Sources", "health", {health: healths[health] for health in get_args(Health)}
    waiting = Counter(status.waits_in for status in statuses.values() if status.waits_in)
    yield "sources_waiting", "Sources that are due and wait for a worker", "queue", {"update": 0, **waiting}
    for name, description, field in (
        ("source_events", "Current events", "events"),
        ("source_failures", "Jobs that failed in a row", "failures"),
        ("source_set_aside", "Records that could not be read", "set_aside"),
        ("source_last_success_timestamp_seconds", "When a job last succeeded; 0 for never", "last_success"),
    ):
        yield name, description, "source", {source: getattr(each, field) or 0 for source, each in statuses.items()}
    yield "log_position", "The last position given out", "log", following.heads(db)
    yield "follower_lag", "Positions that a writer or worker has yet to see", "follower", following.lags(db)
    refused = {follower: count for follower, (count, _) in following.refusals(db).items()}
    yield "follower_refused", "Documents that a search index turned down", "follower", refused


ROUTES = [health, metrics]
