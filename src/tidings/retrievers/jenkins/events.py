"""How a build ended, and who had a hand in it."""

from collections.abc import Iterator

from tidings.model import Artifact, Event, Identity, Item, Json
from tidings.retrievers.jenkins.options import parse_address
from tidings.retrievers.sites import realm

_OUTCOMES = {"SUCCESS": "passed", "FAILURE": "failed", "UNSTABLE": "is unstable", "ABORTED": "was aborted"}


def build_events(item: Item) -> Iterator[Event]:
    build, job = item.data, item.hints["job"]
    if is_running(build):
        return
    site = parse_address(item["origin"])["site"]
    host = realm(site)
    causes = [cause for action in build.get("actions") or () for cause in (action or {}).get("causes", ())]
    starters = [Identity(host, each.get("userName"), None, each["userId"]) for each in causes if each.get("userId")]
    change_sets = [build.get("changeSet") or {}, *(build.get("changeSets") or ())]
    commits = [commit for each in change_sets for commit in each.get("items", ())]
    lines = [build.get("description"), *(cause.get("shortDescription") for cause in causes)]
    lines += [f"{(commit.get('commitId') or '')[:10]} {commit.get('msg') or ''}".strip() for commit in commits]
    yield Event(
        type="BUILD_FINISHED",
        title=f"{job} #{build['number']} {_OUTCOMES.get(build['result'], 'was not built')}",
        time=item["updated_on"] + (build.get("duration") or 0) / 1000,
        content="\n".join(filter(None, [f"Result: {build['result']}", *lines])),
        link=build["url"],
        author=starters[0] if starters else None,
        participants=tuple(dict.fromkeys(filter(None, (_committer(commit, host) for commit in commits)))),
        artifacts=(Artifact(site, "job", job),),
        thread=build["url"].rstrip("/").rpartition("/")[0],
    )


def is_running(build: Json) -> bool:
    """A pipeline can have a result long before it ends."""
    return bool(build.get("building") or build.get("inProgress")) or build.get("result") is None


def _committer(commit: Json, host: str) -> Identity | None:
    author = commit.get("author") or {}
    username = (author.get("absoluteUrl") or "").rstrip("/").rpartition("/")[2] or None
    return (
        Identity(host, author.get("fullName"), commit.get("authorEmail"), username) if author.get("fullName") else None
    )
