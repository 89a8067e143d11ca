"""The profiles of the people in an issue or a pull request."""

from collections.abc import Iterator, Sequence
from itertools import chain
from urllib.parse import quote

from tidings.model import Json
from tidings.retrievers.backlog import dispensable
from tidings.retrievers.github.client import GitHubClient
from tidings.retrievers.github.graphql import GraphQL, Question, Unanswerable, literal
from tidings.retrievers.github.rest_forms import Forms
from tidings.retrievers.github.shapes import PROFILE

_WRITINGS = ("comments_data", "review_comments_data", "reviews_data", "reactions_data")
_WEIGHT = 10


class Profiles:
    """Asks about each person once in a poll."""

    def __init__(self, client: GitHubClient, graphql: GraphQL | None) -> None:
        self._client, self._graphql = client, graphql
        self._known: dict[str, Json] = {}

    def attach(self, records: Sequence[Json]) -> None:
        """Put `user_data` beside each `user`, and so on."""
        places = [place for record in records for place in _places(record)]
        users = chain.from_iterable(_as_list(record.get(field)) for record, field in places)
        self._read({user["login"]: user for user in users if user["login"] not in self._known})
        for record, field in places:
            found = [self._known[user["login"]] for user in _as_list(record.get(field))]
            record[f"{field}_data"] = found if field.endswith("s") else found[0] if found else _nobody(record, field)

    def _read(self, users: dict[str, Json]) -> None:
        if self._graphql:
            people = [login for login, user in users.items() if user.get("type", "User") == "User"]
            questions = [Question(f"user(login:{literal(login)})", PROFILE, _WEIGHT) for login in people]
            forms = Forms(self._client.base_url, self._client.options.site)
            with dispensable():  # REST may give what GraphQL does not
                try:
                    nodes = chain.from_iterable(self._graphql.answers(questions))
                    self._known |= {who: forms.profile(node) for who, node in zip(people, nodes, strict=True) if node}
                except Unanswerable:
                    self._graphql = None
        self._known |= {login: self._through_rest(user) for login, user in users.items() if login not in self._known}

    def _through_rest(self, user: Json) -> Json:
        path = f"users/{quote(user['login'], safe='')}"
        profile: Json = user | {"name": user["login"], "organizations": []}
        with dispensable():  # a listed author may have been deleted or hidden
            profile = self._client.record(path) | {"organizations": []}
            profile["organizations"] = self._client.listed(f"{path}/orgs")
        return profile


def _places(record: Json) -> Iterator[tuple[Json, str]]:
    """Each field that names people, with the record that it is in."""
    of_ticket = ("merged_by", "requested_reviewers") if "base" in record else ("assignee", "assignees")
    for field in ("user", *of_ticket) if "number" in record else ("user",):
        yield record, field
    for name in _WRITINGS:
        for writing in record.get(name) or ():
            yield from _places(writing)


def _as_list(users: Json | list[Json] | None) -> list[Json]:
    return [user for user in (users if isinstance(users, list) else [users]) if user and user.get("login")]


def _nobody(record: Json, field: str) -> object:
    """What Perceval leaves where there is no user."""
    return [] if field == "merged_by" else {} if "number" in record else None
