"""Trackers and wikis. MediaWiki and Redmine are the real servers behind a delaying proxy, and the others stand-ins."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks.measuring import Row
from benchmarks.plan import Plan
from benchmarks.services import ONCE_AN_ITEM, fetched, synced
from tests.support.phabricator import Phabricator
from tests.support.site import Site
from tests.support.trackers.bugzilla import Bugzilla
from tests.support.trackers.confluence import Confluence
from tests.support.trackers.jira import Jira
from tests.support.trackers.mediawiki import running_wiki
from tests.support.trackers.redmine import running_redmine


def rows(plan: Plan) -> Iterator[Row]:
    def read(backend: str, what: str, site: Site, target: float = ONCE_AN_ITEM) -> Iterator[Row]:
        return fetched(plan, what, [backend, site.url, "--no-archive"], site, target=target)

    with running_wiki() as wiki:
        revisions = [(1_700_000_000 + 1000 * count, "Ines", f"Text {count}") for count in range(2)]
        wiki.load({f"Page {number}": revisions for number in range(plan.size(150))})
        yield from read("mediawiki", f"{plan.size(150)} pages", wiki.front, target=5)

    with running_redmine() as tracker:
        tracker.new_project()
        for number in tracker.grow(count := plan.size(60)):
            tracker.comment(number, "Seen here too")
        yield from read("redmine", f"{count} issues", tracker.front)

    with closing(Site()) as site:
        _discuss(Jira(site, cloud=False), count := plan.size(200))
        yield from read("jira", f"{count} issues", site)
        yield synced(plan, site, site.url, "jira")

    with closing(Site()) as site:
        _discuss(Bugzilla(site), count := plan.size(2000))
        yield from read("bugzillarest", f"{count:,} bugs", site)

    with closing(Site()) as site:
        service = Confluence(site, cloud=False)
        for page in service.grow(count := plan.size(50)):
            for version in range(3):
                service.edit(page, f"<p>Text {version}</p>")
        yield from read("confluence", f"{4 * count} versions", site)

    with closing(Site()) as site:
        server = Phabricator(site)
        for number in range(server.grow(count := plan.size(500))):
            author = server.tasks[number + 1]["fields"]["authorPHID"] = f"PHID-USER-u{number % 60}"
            server.change(number + 1, "core:comment", comment="Me too.", author=author)
        yield from fetched(plan, f"{count} tasks", ["phabricator", server.url, "-t", server.TOKEN], site)


def _discuss(service: Jira | Bugzilla, issues: int) -> None:
    for number in service.grow(issues):
        for count in range(5):
            service.comment(number, f"Comment {count}")
