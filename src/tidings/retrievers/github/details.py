"""All that belongs to the issues and pull requests of a page: through GraphQL where it can be, else through REST."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import NamedTuple

from tidings.errors import NotFound
from tidings.model import Json, Seen
from tidings.retrievers.backlog import FAULTS, NO_RECORDS_FAULT, remembered
from tidings.retrievers.github import shapes
from tidings.retrievers.github.client import GitHubClient, TooDeep
from tidings.retrievers.github.graphql import GraphQL, Question, Unanswerable, literal, nodes_of
from tidings.retrievers.github.lists import Lists, by_id, state_change, state_changes_in
from tidings.retrievers.github.rest_forms import Forms
from tidings.retrievers.github.walks import Walk, kind_of
from tidings.text import to_json

_FILE_FIELDS = ("filename", "status", "additions", "deletions")
_FEW_PULL_REQUESTS = 10
_OWN_FIELDS = ("reviews_data", "commits_data", "files_data")
_ISSUE_WEIGHT, _PULL_REQUEST_WEIGHT = 3, 20


class Detailed(NamedTuple):
    issue: Json
    """As it was listed."""
    data: Json | None
    """None if it has gone since, or cannot be read."""
    state_changes: list[Json]
    fault: Exception | None = None


def current_repository(client: GitHubClient, issue: Json) -> str:
    """The GraphQL field for the repository, by the name that it has now."""
    owner, name = client.options.owner, client.options.repository
    if "/repos/" in issue.get("repository_url", ""):
        owner, name = issue["repository_url"].split("/")[-2:]
    return f"repository(owner:{literal(owner)} name:{literal(name)})"


def field_for(issue: Json) -> str:
    return f"{'issue' if kind_of(issue) == 'issue' else 'pullRequest'}(number:{issue['number']})"


def item_of(issue: Json, kinds: tuple[str, ...]) -> Seen:
    """The item that a listed issue becomes. A pull request's key is its number, since the listing lacks its id."""
    if kind_of(issue) == "pull_request" and "pull_request" in kinds:
        return Seen("pull_request", str(issue["number"]))
    return Seen("issue", str(issue["id"]))


class Details:
    def __init__(
        self,
        client: GitHubClient,
        graphql: GraphQL | None,
        walk: Walk,
        kinds: tuple[str, ...],
        *,
        with_reactors: bool,
        with_reviews: bool,
    ) -> None:
        self._client, self._graphql, self._walk, self._kinds = client, graphql, walk, kinds
        self._with_reactors, self._with_reviews = with_reactors, with_reviews
        self._forms = Forms(client.base_url, client.options.site)
        self._is_short = False
        self._lists = Lists(client, walk, kinds)

    def of(self, issues: list[Json]) -> Iterator[list[Detailed] | Walk]:
        """In batches, between which come the places that the walk can be resumed from."""
        is_only_page = self._walk.since.time <= self._walk.start and len(issues) < self._client.options.page_size
        self._is_short = is_only_page and sum("pull_request" in each for each in issues) <= _FEW_PULL_REQUESTS
        issues = [each for each in issues if "issue" in self._kinds or kind_of(each) in self._kinds]
        if self._graphql and issues:
            questions = [self._question(issue) for issue in issues]
            try:
                for nodes in self._graphql.answers(questions, current_repository(self._client, issues[0])):
                    batch = []
                    for issue, node in zip(issues, nodes, strict=False):
                        batch.append(self._from_node(issue, node) or (yield from self._ask_rest(issue)))
                    yield batch
                    issues = issues[len(nodes) :]
            except Unanswerable:
                self._graphql = None
        self._lists.expect(issues)
        for issue in issues:
            yield [(yield from self._ask_rest(issue, from_lists=True))]
            self._lists.clear(issue)

    def alone(self, issue: Json) -> Iterator[list[Detailed] | Walk]:
        """The same for one that the repository-wide lists have passed."""
        yield [(yield from self._ask_rest(issue))]

    def _category(self, issue: Json) -> str:
        return item_of(issue, self._kinds).category

    def _question(self, issue: Json) -> Question:
        if self._category(issue) == "pull_request":
            shape, weight = shapes.PULL_REQUEST, _PULL_REQUEST_WEIGHT
        else:
            shape, weight = shapes.ISSUE if kind_of(issue) == "issue" else shapes.PULL_REQUEST_AS_ISSUE, _ISSUE_WEIGHT
        comments = min(issue.get("comments") or 0, 100)
        return Question(field_for(issue), shape.sized("comments", comments), weight + comments)

    def _from_node(self, issue: Json, node: Json | None) -> Detailed | None:
        if not node:
            return None
        form = self._forms.issue if self._category(issue) == "issue" else self._forms.pull_request
        try:
            changes = [
                state_change(
                    each["__typename"].removesuffix("Event").lower(), each["createdAt"], self._forms.user(each["actor"])
                )
                for each in nodes_of(node, "timelineItems")
                if "createdAt" in each
            ]
            return Detailed(issue, _in_order(form(issue, node)), changes)
        except FAULTS:
            return None

    def _ask_rest(self, issue: Json, *, from_lists: bool = False) -> Generator[Walk, None, Detailed]:
        try:
            return (yield from self._through_rest(issue, from_lists))
        except NO_RECORDS_FAULT:
            raise
        except FAULTS as fault:
            has_gone = isinstance(fault, NotFound) and not self._is_still_there(issue)
            return Detailed(issue, None, [], None if has_gone else fault)

    def _is_still_there(self, issue: Json) -> bool:
        self._client.record(self._client.repository)  # if it is the repository that is gone, the poll fails
        with suppress(NotFound):
            return bool(self._client.record(f"{self._client.repository}/issues/{issue['number']}")["id"] == issue["id"])
        return False

    def _through_rest(self, issue: Json, from_lists: bool) -> Generator[Walk, None, Detailed]:
        client, number = self._client, issue["number"]
        as_issue, as_pull = f"{client.repository}/issues/{number}", f"{client.repository}/pulls/{number}"
        category = self._category(issue)
        # An old Enterprise Server does not list whether a pull request was merged.
        is_whole = category == "pull_request" and (self._with_reviews or "merged_at" not in issue["pull_request"])
        data = client.record(as_pull) if is_whole else dict(issue)
        stored = self._stored(issue)

        def comments(resource: str, field: str, count: int | None) -> Generator[Walk, None, list[Json]]:
            found: list[Json] = []
            if from_lists and count != 0:
                found = by_id([*stored.get(field, ()), *(yield from self._lists.comments(resource, issue))])
            if len(found) != count and not (from_lists and count is None):
                found = client.listed(f"{client.repository}/{resource}/{number}/comments")
            return [
                self._with_reactions(f"{client.repository}/{resource}/comments/{each.get('id')}", each)
                for each in found
            ]

        data["comments_data"] = yield from comments("issues", "comments_data", issue.get("comments"))
        if category == "issue":
            data = self._with_reactions(as_issue, data)
        else:
            data["review_comments_data"] = yield from comments(
                "pulls", "review_comments_data", data.get("review_comments")
            )
            data |= self._pull_requests_own(as_pull, stored, is_whole=is_whole)

        if kind_of(issue) != category:
            return Detailed(issue, data, [])
        changes = stored.get("state_changes", [])
        if from_lists:
            changes = _joined(changes, (yield from self._lists.state_changes(issue)))
        is_unexplained = issue.get("state_reason") == "reopened" and not changes
        if is_unexplained or not from_lists:
            changes = state_changes_in(client.listed(f"{as_issue}/events"))
        return Detailed(issue, _in_order(data), changes)

    def _pull_requests_own(self, path: str, stored: Json, *, is_whole: bool) -> Json:
        """What no repository-wide list has. Sixty requests an hour pay for the news, and for a short history."""
        if not (is_whole or self._walk.name == "news" or self._is_short):
            return {field: stored.get(field, []) for field in _OWN_FIELDS}
        found: Json = {"reviews_data": self._client.listed(f"{path}/reviews"), "commits_data": [], "files_data": []}
        with suppress(TooDeep):  # GitHub will not work out a huge diff
            if is_whole:
                found["commits_data"] = [commit["sha"] for commit in self._client.listed(f"{path}/commits")]
            files = self._client.listed(f"{path}/files")
            found["files_data"] = [{name: file.get(name) for name in _FILE_FIELDS} for file in files]
        return found

    def _stored(self, issue: Json) -> Json:
        """What the lists need not bring again. A pass over all history trusts no stored comment."""
        context, own = self._client.context, item_of(issue, self._kinds)

        def recall() -> bytes | None:
            item = context.memory.item(own.category, own.key)
            fields = ("comments_data", "review_comments_data") if self._walk.name == "news" else _OWN_FIELDS
            return to_json(item.hints | {field: item.data.get(field, []) for field in fields}) if item else None

        stored: Json = remembered(context, f"{self._walk.name} item {issue['id']}", recall)
        return stored

    def _with_reactions(self, path: str, record: Json) -> Json:
        if not self._with_reactors:
            return record
        has_any = (record.get("reactions") or {}).get("total_count")
        try:
            return record | {"reactions_data": self._client.listed(f"{path}/reactions") if has_any else []}
        except NotFound:  # deleted a moment ago
            return record | {"reactions_data": []}


def _in_order(data: Json) -> Json:
    data.get("review_comments_data", []).sort(key=lambda comment: (comment.get("updated_at") or "", comment["id"]))
    return data


def _joined(old: list[Json], new: list[Json]) -> list[Json]:
    """Two overlapping stretches of one history."""
    again = {(change["event"], change["created_at"]) for change in new}
    earlier = [change for change in old if (change["event"], change["created_at"]) not in again]
    return sorted(earlier + new, key=lambda change: change["created_at"])
