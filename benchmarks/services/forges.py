"""Forges, on the tests' stand-ins. Both programs sign in and read the same things, profiles and reactions included."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks.measuring import Row
from benchmarks.plan import Plan
from benchmarks.services import fetched, synced
from tests.support import gerrit, github, gitlab, launchpad
from tests.support.github import queries
from tests.support.site import Site

COMMENTS = 5


def rows(plan: Plan) -> Iterator[Row]:
    yield from _github(plan, "issue", issues=plan.size(300))
    yield from _github(plan, "pull_request", pull_requests=plan.size(100), comments=2)

    for category, count in ("issue", plan.size(50)), ("merge_request", plan.size(40)):
        with closing(Site()) as site:
            service = gitlab.GitLab(site, f"{category}s")
            service.grow(count, comments=COMMENTS)
            for number in range(1, count, 10):
                service.react(number)
            arguments = ["gitlab", "team", "tools%2Fapp", "--url", site.url, "-t", gitlab.TOKEN, "--no-archive"]
            yield from fetched(plan, f"{count} of them", [*arguments, "--category", category], site, target=5)

    with closing(Site()) as site:
        bugs = launchpad.Launchpad(site)
        bugs.grow(count := plan.size(40), comments=COMMENTS)
        arguments = ["launchpad", "app", "--api-url", bugs.api, "--no-archive"]
        yield from fetched(plan, f"{count} bugs", arguments, site, peer=launchpad.perceval_command(bugs.api, "app"))

    with closing(Site()) as site:  # Perceval reads Gerrit only over SSH
        reviews = gerrit.Gerrit(site)
        reviews.grow(plan.size(60), comments=COMMENTS)
        yield synced(plan, site, reviews.url, "gerrit")


def _github(plan: Plan, category: str, **sizes: int) -> Iterator[Row]:
    with closing(Site()) as site:
        hub = github.Hub(site)
        hub.repo.busy(**sizes)
        queries.schema()  # which is slow to load, and no part of either time
        arguments = ["github", "acme", hub.repo.name, "--enterprise-url", hub.url, "-t", github.TOKEN, "--no-archive"]
        what = f"{sizes[f'{category}s']} of them"
        yield from fetched(plan, what, [*arguments, "--category", category], site, target=10, fewer_requests=20)
