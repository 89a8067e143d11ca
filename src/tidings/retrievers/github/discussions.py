"""Discussions, which only GraphQL has. Their items keep its form."""

from collections.abc import Iterator
from itertools import chain

from tidings.errors import SourceError
from tidings.model import Artifact, Event, Item, Json
from tidings.retrievers.github.client import GitHubClient
from tidings.retrievers.github.details import current_repository
from tidings.retrievers.github.events import identity
from tidings.retrievers.github.graphql import GraphQL, Nested, Question, Shape, literal, nodes_of
from tidings.retrievers.sweeps import Sheet
from tidings.times import epoch

_POST = "id url body createdAt updatedAt author{__typename login}"
_REPLY = Shape("DiscussionComment", f"{_POST} deletedAt isAnswer")
_DISCUSSION = Shape(
    "Discussion",
    f"{_POST} number title closed closedAt category{{name}}",
    {"comments": Nested(_REPLY._replace(lists={"replies": Nested(_REPLY, 20)}), 30)},
)
_WEIGHT = 20


class Discussions:
    def __init__(self, client: GitHubClient) -> None:
        self._graphql, self._size = GraphQL(client), client.options.page_size
        self._repository, self._now = current_repository(client, {}), client.context.now

    def page(self, cursor: str | None) -> Sheet:
        after = f"after:{literal(cursor)}" if cursor else ""
        listing = f"discussions(first:{self._size} orderBy:{{field:UPDATED_AT direction:DESC}} {after})"
        wanted = "{pageInfo{hasNextPage endCursor} nodes{id number updatedAt}}"
        repository = self._graphql.ask(f"query{{{self._repository}{{{listing}{wanted}}}}}")[0]["repository"]
        if not repository:
            raise SourceError(f"GitHub has no {self._repository}")
        place = repository["discussions"]["pageInfo"]
        following = place["endCursor"] if place["hasNextPage"] else None
        return Sheet(nodes_of(repository, "discussions"), following, self._now)

    def whole(self, listed: list[Json]) -> Iterator[Json | None]:
        """Each with its comments and their replies, or None if it cannot be read."""
        questions = [Question(f"discussion(number:{each['number']})", _DISCUSSION, _WEIGHT) for each in listed]
        for node in chain.from_iterable(self._graphql.answers(questions, self._repository)):
            comments = [each | {"replies": nodes_of(each, "replies")} for each in nodes_of(node or {}, "comments")]
            yield node and node | {"comments": comments}


def events(item: Item) -> Iterator[Event]:
    topic, origin = item.data, item["origin"]
    for post in topic, *chain.from_iterable((comment, *comment["replies"]) for comment in topic["comments"]):
        if not post.get("deletedAt"):  # a deleted comment stays, empty, while it has replies
            yield Event(
                type="FORUM_TOPIC" if post is topic else "FORUM_POST",
                key="" if post is topic else post["id"],
                title=topic["title"],
                time=epoch(post["createdAt"]),
                content=post["body"],
                link=post["url"],
                author=identity(origin, post["author"]),
                artifacts=(Artifact(origin, "thread", f"#{topic['number']}"),),
                thread=topic["url"],
            )
