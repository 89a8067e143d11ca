"""Going through GitHub's listings, in steps after which a poll can be resumed."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse
from typing import NamedTuple

from msgspec import Struct

from tidings.errors import MALFORMED
from tidings.fetching import listing
from tidings.fetching.client import Validators
from tidings.fetching.listing import Page, Place, Since
from tidings.model import Json, Reply, SetAside, Step
from tidings.retrievers.backlog import Reader
from tidings.retrievers.github.client import GitHubClient
from tidings.retrievers.records import members
from tidings.retrievers.sweeps import Sheet, Sweep, linked, swept
from tidings.times import epoch, iso


class Bookmark(Struct, frozen=True, omit_defaults=True):
    """How far a repository-wide list has been read."""

    reached: float
    size: int = 100
    following: str | None = None
    started: float = 0
    """The time from which the present run of pages was asked."""


class Walk(Struct, omit_defaults=True):
    """How far a listing has been read. Its fields are replaced, never changed in place, so a shallow copy holds."""

    name: str
    start: float
    since: Since
    unchanged: tuple[float, Validators] | None = None
    """The last first page: the time it was asked from, and what makes asking again cost no quota."""
    done: tuple[str, ...] = ()
    """What has been read of an unfinished page."""
    kinds: tuple[str, ...] = ()
    """The categories that were listed. A token can lose sight of one alone."""
    bookmarks: dict[str, Bookmark] = {}
    sweep: Sweep | None = None
    """In place of `since`, for a listing that starts with the newest."""
    witness: int | None = None
    """The id of the last issue listed. The next listing has it too, unless it is another repository's."""

    @classmethod
    def starting(cls, name: str, time: float) -> Walk:
        return cls(name, time, Since(time))


class Finished(NamedTuple):
    """These issues of the page need not be read again."""

    issues: Iterable[Json]


Reading = Iterator[Step | Walk]


class _Unchanged(Exception):
    pass


def kind_of(issue: Json) -> str:
    return "pull_request" if "pull_request" in issue else "issue"


def updated(record: Json) -> float:
    return epoch(record["updated_at"])


def _is_readable(issue: Json) -> bool:
    try:
        return isinstance(issue["number"], int) and issue["id"] is not None and math.isfinite(updated(issue))
    except MALFORMED:
        return False


def changed_issues(
    client: GitHubClient, walk: Walk, read: Callable[[list[Json]], Iterator[Step | Walk | Finished]], until: float
) -> Reading:
    """Has `read` deal with each page of the issues and pull requests that changed, oldest first."""
    replies: list[Reply] = []
    first_page: tuple[float, Validators] | None = None

    def ask(place: Place) -> Page:
        nonlocal first_page
        if place.page:  # GitHub refuses hand-made page numbers deep in a listing
            reply = client.get(client.next_page(replies[-1]) or "")
        else:
            # The spec says "after" and the service may mean "at or after". A second earlier suits both.
            since = iso(place.since - 1) if place.since > 0 else None
            wanted = {"state": "all", "sort": "updated", "direction": "asc", "since": since}
            known = walk.unchanged[1] if walk.unchanged and walk.unchanged[0] == place.since and not replies else None
            reply = client.get(
                f"{client.repository}/issues", wanted | {"per_page": client.options.page_size}, unless=known
            )
            client.note_renaming(reply)
            if reply.status == 304:
                raise _Unchanged
        issues = members(client, reply)
        ids = [issue.get("id") for issue in issues]
        if not replies and walk.witness not in (ids or [None]) and client.is_displaced():
            return ask(place)
        walk.witness = ids[-1] if ids else None
        more = client.next_page(reply) is not None
        first_page = None if replies or more else (place.since, Validators(reply.headers.get("etag")))
        replies[:] = [reply]
        times = [updated(issue) if _is_readable(issue) else place.since for issue in issues]
        within = [issue for issue, time in zip(issues, times, strict=True) if place.since <= time <= until]
        return Page(within, more and max(times, default=0) <= until)

    try:
        for issues, since in listing.changes(walk.since, ask, updated, now=client.context.now):
            walk.kinds = tuple(sorted({*walk.kinds, *map(kind_of, issues)}))
            for odd in filterfalse(_is_readable, issues):
                yield SetAside(f"issue {odd.get('id', odd.get('url'))}", "it has no readable id, number or time")
            if left := [issue for issue in issues if _is_readable(issue) and _version(issue) not in walk.done]:
                for step in read(left):
                    if isinstance(step, Finished):
                        walk.done += tuple(map(_version, step.issues))
                    yield walk if isinstance(step, Finished) else step
            walk.since, walk.done, walk.unchanged = since, (), first_page
            yield walk
    except _Unchanged:
        return
    walk.start, walk.bookmarks = walk.since.time, {}
    yield walk


def newest_first(
    walk: Walk, ask: Callable[[str | None], Sheet], time_of: Callable[[Json], float], read: Reader
) -> Reading:
    """The same for a listing that cannot be asked "since"."""
    for step in swept(walk.sweep or Sweep(walk.start), lambda sweep: linked(ask, sweep.place), time_of, read):
        if isinstance(step, Sweep):
            walk.sweep = step
        yield walk if isinstance(step, Sweep) else step


def _version(issue: Json) -> str:
    return f"{issue.get('number')} {issue.get('updated_at')}"
