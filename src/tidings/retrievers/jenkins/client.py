"""Jenkins' remote access API. Addresses are made from names, since the server may know itself by another host."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple
from urllib.parse import quote

from tidings.errors import Blocked, Denied, SourceError, Unreachable
from tidings.fetching.client import Client
from tidings.model import Json, SetAside
from tidings.retrievers.jenkins.options import JenkinsOptions

_JOB = "name,fullName,firstBuild[number,timestamp],lastBuild[number]"
_FOLDERS = reduce(lambda inner, _: f"{_JOB},jobs[{inner}]", range(4), _JOB)
_CHANGES = "kind,items[commitId,timestamp,msg,comment,affectedPaths,authorEmail,author[absoluteUrl,fullName]]"
_BUILD = (
    "number,id,url,displayName,fullDisplayName,description,building,inProgress,result,timestamp,duration,"
    "estimatedDuration,queueId,keepLog,builtOn,artifacts[displayPath,fileName,relativePath],"
    "actions[causes[shortDescription,userId,userName,upstreamProject,upstreamBuild,upstreamUrl],parameters[name,value]],"
    f"culprits[absoluteUrl,fullName],changeSet[{_CHANGES}],changeSets[{_CHANGES}]"
)
_PAGE = 100
_OVERLAP = 5  # a build that is deleted between two pages moves the others up


class Job(NamedTuple):
    path: str
    """From the source's address to the job's."""
    name: str
    full_name: str
    first: int
    first_started: int
    last: int


class JenkinsClient(Client):
    """Its base ends in a slash."""

    options: JenkinsOptions

    def outline(self, path: str = "") -> Json:
        answer = self.get_json(f"{path}api/json", {"tree": _FOLDERS})
        if not isinstance(answer, dict) or not (path or {"jobs", "lastBuild"} & answer.keys()):
            raise SourceError(f"{self.base_url}{path} is not a Jenkins server, folder or job")
        return answer

    def jobs(self, node: Json, path: str = "", folder: str = "") -> Iterator[Job | SetAside]:
        """The jobs that have builds, at any depth."""
        name = node.get("name") or ""
        full_name = node.get("fullName") or (f"{folder}/{name}".lstrip("/") if path else "")
        if {name, full_name} & {*(self.options.blacklist_ids or ())}:
            return
        if path and "jobs" not in node and "lastBuild" not in node:  # deeper than one request looks
            try:
                node = self.outline(path)
            except SourceError as error:
                yield self._set_aside(path, error)
        if node.get("lastBuild"):
            first, last = node.get("firstBuild") or {}, node["lastBuild"]["number"]
            yield Job(path, name, full_name or name, first.get("number", 1), first.get("timestamp", 0), last)
        for child in node.get("jobs") or ():
            yield from self.jobs(child, f"{path}job/{quote(child['name'], safe='')}/", full_name)

    def builds(self, job: Job, after: int) -> list[Json] | SetAside:
        """Those with a higher number, latest first."""
        found: dict[int, Json] = {}
        try:
            for page, is_last in self._pages(job, after):
                known = len(found)
                found = {build["number"]: build for build in page} | found
                if is_last or len(found) == known or min(found) <= max(after + 1, job.first):
                    break
        except SourceError as error:
            return self._set_aside(job.path, error)
        return [found[number] for number in sorted(found, reverse=True) if number > after]

    def _pages(self, job: Job, after: int) -> Iterator[tuple[list[Json], bool]]:
        start, size = 0, min(job.last - after, _PAGE)
        if not after:  # as Perceval asks, which gives every field but only the latest hundred
            latest = self.get_json(f"{job.path}api/json", {"depth": self.options.detail_depth}).get("builds") or []
            yield latest, len(latest) < _PAGE
            start, size = len(latest) - _OVERLAP, _PAGE
        while True:
            wanted = {"tree": f"allBuilds[{_BUILD}]{{{start},{start + size}}}"}
            page = self.get_json(f"{job.path}api/json", wanted).get("allBuilds")
            if page is None:
                raise SourceError(f"{self.base_url}{job.path} does not list its builds")
            yield page, len(page) < size
            start, size = max(start + size - _OVERLAP, 0), _PAGE

    def _set_aside(self, path: str, error: SourceError) -> SetAside:
        """One broken job must not hold up the others, but what is wrong with the whole server fails the poll."""
        if not path or isinstance(error, Blocked | Denied | Unreachable):
            raise error
        return SetAside(self.base_url + path, str(error))
