"""The retriever of single steps in the lives of issues and pull requests."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from tidings.errors import UsageError
from tidings.fetching import about
from tidings.model import Event, Item, Json, SetAside, Step
from tidings.retrievers.github import events, walks
from tidings.retrievers.github.base import GitHubBackend, issue_is_gone
from tidings.retrievers.github.client import GitHubClient
from tidings.retrievers.github.details import current_repository, field_for
from tidings.retrievers.github.graphql import GraphQL, Nested, Question, Shape, literal, nodes_of
from tidings.retrievers.github.options import EVERY_REPOSITORY, GitHubOptions
from tidings.retrievers.github.walks import Finished, Reading, Walk
from tidings.retrievers.tickets import Action
from tidings.times import epoch, iso

_DEED = "id createdAt actor{login}"
_ISSUE = "url createdAt updatedAt closed closedAt"
_PULL_REQUEST = f"{_ISSUE} merged mergedAt"
_LABEL = f"{_DEED} label{{name description isDefault createdAt updatedAt}}"
_OF_BOTH = {
    "CLOSED_EVENT": f"""{_DEED} url
        closer{{type:__typename ...on PullRequest{{number {_PULL_REQUEST} author{{login}}}}}}""",
    "REOPENED_EVENT": _DEED,
    "LABELED_EVENT": _LABEL,
    "UNLABELED_EVENT": _LABEL,
    "CROSS_REFERENCED_EVENT": f"""{_DEED} url isCrossRepository willCloseTarget
        source{{type:__typename ...on Issue{{number {_ISSUE}}} ...on PullRequest{{number {_PULL_REQUEST}}}}}""",
}
_OF_PULL_REQUESTS = {
    "MERGED_EVENT": f"{_DEED} url pullRequest{{{_PULL_REQUEST}}}",
    "PULL_REQUEST_REVIEW": f"id createdAt author{{login}} url state body pullRequest{{{_PULL_REQUEST}}}",
}
_ACTIONS: dict[str, Action] = {
    "ClosedEvent": "closed",
    "ReopenedEvent": "reopened",
    "MergedEvent": "merged",
    "PullRequestReview": "review",
}
_WEIGHT = 10


class GitHubQLOptions(GitHubOptions, kw_only=True, frozen=True):
    reopenings: Annotated[bool | None, about("Read reopenings too, which Perceval does not; a source does")] = None


class GitHubQL(GitHubBackend[GitHubQLOptions]):
    """The closings, merges, reviews, labels and mentions of a repository's issues and pull requests on GitHub."""

    categories = ("event",)
    volatile = frozenset({"issue", "pullRequest", "closer", "source"})

    @classmethod
    def options_for(cls, url: str) -> Json:
        options = super().options_for(url)
        if options["repository"] == EVERY_REPOSITORY:
            raise UsageError(f"githubql reads a repository, and {url} is an owner's address")
        return options | {"category": None}

    @property
    def listed_from(self) -> float:
        return 0  # a mention does not count as a change of the issue

    def fetch(self, category: str | None = None, **options: Any) -> Iterator[Item]:
        return super().fetch(category, **{"reopenings": bool(self.options.reopenings)} | options)

    def changes(self, client: GitHubClient, walk: Walk) -> Reading:
        self.require_graphql("the steps of issues")
        graphql = GraphQL(client)
        shapes = {
            "issue": self._shape("Issue", _OF_BOTH),
            "pull_request": self._shape("PullRequest", _OF_BOTH | _OF_PULL_REQUESTS),
        }

        def read(issues: list[Json]) -> Iterator[Step | Finished]:
            questions = [Question(field_for(issue), shapes[walks.kind_of(issue)], _WEIGHT) for issue in issues]
            for nodes in graphql.answers(questions, current_repository(client, issues[0])):
                batch, issues = issues[: len(nodes)], issues[len(nodes) :]
                for issue, node in zip(batch, nodes, strict=True):
                    if node is None:
                        yield SetAside(f"issue #{issue['number']}", "GitHub listed it, and then would not give it")
                    steps = (step for step in nodes_of(node or {}, "timelineItems") if step.get("state") != "PENDING")
                    yield from self.items(step | {"issue": issue} for step in steps)
                yield Finished(batch)

        return walks.changed_issues(client, walk, read, math.inf)

    def is_gone(self, client: GitHubClient, walk: Walk, item: Item) -> bool:
        return issue_is_gone(client, walk, item.data["issue"])

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        step, origin = item.data, item["origin"]
        author = events.identity(origin, step.get("actor") or step.get("author"))
        action = _ACTIONS.get(step["eventType"], "changed")
        merged_at = (step["issue"].get("pull_request") or {}).get("merged_at")
        if action == "closed" and merged_at and item["updated_on"] >= epoch(merged_at):
            return  # the merge says so
        ticket = events.ticket_of(origin, step["issue"])
        yield ticket.event(action, item["updated_on"], author, _description(step), link=step.get("url"))

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["createdAt"])

    def _shape(self, owner: str, steps: dict[str, str]) -> Shape:
        if self.options.reopenings is False:
            steps = {kind: fields for kind, fields in steps.items() if kind != "REOPENED_EVENT"}
        fields = "".join(f" ...on {kind.title().replace('_', '')}{{{fields}}}" for kind, fields in steps.items())
        since = f" since:{literal(iso(self.options.from_date.timestamp() - 1))}" if self.options.from_date else ""
        step = Shape(f"{owner}TimelineItems", f"eventType:__typename{fields}")
        return Shape(owner, "", {"timelineItems": Nested(step, 100, f"itemTypes:[{' '.join(steps)}]{since}")})


def _description(step: Json) -> str:
    if "label" in step:
        return f"{'Added' if step['eventType'] == 'LabeledEvent' else 'Removed'} the label {step['label']['name']}"
    if "source" in step:
        return f"Mentioned in {step['source']['url']}"
    return events.review_text(step) if "state" in step else ""
