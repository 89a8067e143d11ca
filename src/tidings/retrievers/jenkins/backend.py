"""The retriever of the builds of jobs."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from tidings.errors import SourceError
from tidings.fetching import Backend
from tidings.model import Checkpoint, Event, Item, Json, Recovered, SetAside, Step
from tidings.retrievers.jenkins.client import JenkinsClient, Job
from tidings.retrievers.jenkins.events import build_events, is_running
from tidings.retrievers.jenkins.options import JenkinsOptions, parse_address


class Reached(Struct, frozen=True, array_like=True):
    number: int = 0
    """A job's builds up to this one have ended and are stored."""
    started: int = 0
    """The latest `timestamp` of a build that was read."""

    def holds_for(self, job: Job) -> bool:
        """Not for a job that was made anew: its numbers went down, or a known one belongs to a later build."""
        return self.number <= job.last and (job.first > self.number or job.first_started <= self.started)


class JenkinsCheckpoint(Checkpoint, frozen=True):
    jobs: dict[str, Reached]


class Jenkins(Backend[JenkinsOptions, JenkinsCheckpoint]):
    """The builds of the jobs on a Jenkins server."""

    categories = ("build",)

    @classmethod
    def options_for(cls, url: str) -> Json:
        match = parse_address(url)
        place = match["site"] + match["within"]
        return {"url": url if url.rstrip("/") == place else f"{place}/"}

    def answers(self) -> bool:
        return bool(self._client.outline())

    def poll(self, checkpoint: JenkinsCheckpoint | None) -> Iterator[Step]:
        client, before = self._client, checkpoint.jobs if checkpoint else {}
        listed = list(client.jobs(client.outline()))
        yield from (each for each in listed if isinstance(each, SetAside))
        jobs = [each for each in listed if isinstance(each, Job)]
        reached = {job.path: known for job in jobs if (known := before.get(job.path)) and known.holds_for(job)}
        changed = [(job, after) for job in jobs if (after := reached.get(job.path, Reached()).number) < job.last]
        failures = []
        for (job, after), builds in zip(changed, client.each(lambda each: client.builds(*each), changed), strict=True):
            if isinstance(builds, SetAside):
                failures.append(builds.reason)
                yield builds
                continue
            yield Recovered(client.base_url + job.path)
            yield from self.items((build for build in builds if self._is_wanted(job, build)), job=job.full_name)
            running = [build["number"] - 1 for build in builds if is_running(build)]
            started = max(
                [reached.get(job.path, Reached()).started, *(build.get("timestamp") or 0 for build in builds)]
            )
            reached[job.path] = Reached(min(running, default=builds[0]["number"] if builds else after), started)
            yield JenkinsCheckpoint(dict(reached))
        if failures and len(failures) == len(jobs):
            raise SourceError(failures[0])

    def item(self, data: Json, *, key: str | None = None, updated_on: float | None = None, **hints: object) -> Item:
        """A job that is made anew gives out the same addresses again."""
        return super().item(
            data, key=f"{hints['job']} {data['number']} {data['timestamp']}", updated_on=updated_on, **hints
        )

    def _is_wanted(self, job: Job, build: Json) -> bool:
        unwanted = self.options.blacklist_builds or ()
        return not any(f"{name}:{build['number']}" in unwanted for name in (job.name, job.full_name))

    @cached_property
    def _client(self) -> JenkinsClient:
        return JenkinsClient(f"{self.origin.rstrip('/')}/", self.options, self.context)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["url"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["timestamp"]) / 1000

    def search_fields(self, data: Json) -> Json:
        return {"number": data.get("number")}

    def stable(self, item: Item) -> object:
        """The same build is listed in more or less detail, and with the server's latest estimates."""
        return is_running(item.data), [item.data.get(name) for name in ("result", "duration", "description")]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return build_events(item)
