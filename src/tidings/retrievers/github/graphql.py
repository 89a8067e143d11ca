"""Asking GraphQL about many things at once, and for all the rest of their nested lists."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from tidings.errors import Denied, NotFound, SourceError
from tidings.model import Json
from tidings.retrievers.github.client import GitHubClient, TooHeavy
from tidings.text import one_line

# A query is cut off after ten seconds. Its weight is about the number of nodes that it will bring.
_HEAVIEST, _LIGHTEST = 1000, 12
_TOO_HEAVY = re.compile(r"RESOURCE_LIMIT|NODE_LIMIT|time.?out|timed out|something went wrong", re.IGNORECASE)
_ALIAS = re.compile(r"q\d+")


class Unanswerable(SourceError):
    """This server or this token cannot answer such a query, though REST may."""


class Shape(NamedTuple):
    """What to ask about a node."""

    type: str
    fields: str
    lists: Mapping[str, Nested] = frozendict()

    def sized(self, name: str, first: int) -> Shape:
        """The same, for a node whose list is known to be this long. Each possible node costs points."""
        return self._replace(lists={**self.lists, name: self.lists[name]._replace(first=max(first, 1))})


class Nested(NamedTuple):
    members: Shape
    first: int
    arguments: str = ""


class Question(NamedTuple):
    field: str
    shape: Shape
    weight: int


def literal(text: str) -> str:
    return json.dumps(text)


class GraphQL:
    def __init__(self, client: GitHubClient) -> None:
        self._client = client
        self._heaviest = _HEAVIEST

    def answers(self, questions: Sequence[Question], within: str = "") -> Iterator[list[Json | None]]:
        """The nodes, whole, in batches and in order. None stands for one that is missing or drew an error."""
        shapes = (question.shape for question in questions)
        for nodes in self._first_pages(questions, within):
            self._complete(nodes, [next(shapes) for _ in nodes])
            yield nodes

    def ask(self, query: str) -> tuple[Json, set[str]]:
        """A query's data, and the aliases under which something went wrong."""
        url = self._client.graphql_url
        try:
            body = self._client.post_json(url, {"query": query})
        except NotFound as absence:
            raise Unanswerable(str(absence)) from None
        body = body if isinstance(body, dict) else {}
        spoilt = set()
        for error in body.get("errors") or ():
            kind = f"{error.get('type', '')} {(error.get('extensions') or {}).get('code', '')}"
            message = f"{url} answered: {one_line(str(error.get('message', kind)))}"
            alias = next(filter(_ALIAS.fullmatch, map(str, error.get("path") or ())), None)
            if _TOO_HEAVY.search(kind + message):
                raise TooHeavy(message)
            if "INSUFFICIENT_SCOPES" in kind or "undefined" in kind:  # undefinedField: an older Enterprise Server
                raise Unanswerable(message)
            if not alias or not body.get("data"):
                raise (NotFound if "NOT_FOUND" in kind else Denied if "FORBIDDEN" in kind else SourceError)(message)
            spoilt.add(alias)
        if not isinstance(body.get("data"), dict):
            raise SourceError(f"{url} sent no data: {one_line(str(body.get('message', 'it gave no reason')))}")
        return body["data"], spoilt

    def _first_pages(self, questions: Sequence[Question], within: str) -> Iterator[list[Json | None]]:
        while questions:
            count, weight = 1, questions[0].weight
            while count < min(len(questions), 100) and weight + questions[count].weight <= self._heaviest:
                count, weight = count + 1, weight + questions[count].weight
            try:
                data, spoilt = self.ask(_query(questions[:count], within, min(self._heaviest, 100)))
            except TooHeavy:
                if count > 1 or self._heaviest > _LIGHTEST:
                    self._heaviest = max(min(self._heaviest, max(weight, 100)) // 2, 1)
                    continue
                self.ask(f"query{{{within}{{id}}}}" if within else "query{__typename}")
                self._heaviest = _HEAVIEST  # the server is well, so this one node is to blame
                yield [None]
                questions = questions[1:]
                continue
            if within and not (data := data.get("within") or {}):
                raise NotFound(f"{self._client.graphql_url} has no {within}")
            yield [None if f"q{index}" in spoilt else data.get(f"q{index}") for index in range(count)]
            questions = questions[count:]

    def _complete(self, nodes: list[Json | None], shapes: list[Shape]) -> None:
        while cuts := [(index, *cut) for index, node in enumerate(nodes) for cut in _cuts(node, shapes[index])]:
            rests = chain.from_iterable(self._first_pages([question for *_, question in cuts], ""))
            for (index, listed, question), rest in zip(cuts, rests, strict=True):
                following = rest and rest.get(next(iter(question.shape.lists)))
                if following and following["pageInfo"] != listed["pageInfo"]:
                    listed["nodes"] += following["nodes"]
                    listed["pageInfo"] = following["pageInfo"]
                else:
                    nodes[index] = None


def nodes_of(node: Json, name: str) -> list[Json]:
    return [member for member in (node.get(name) or {}).get("nodes") or () if member]


def _cuts(node: Json | None, shape: Shape) -> Iterator[tuple[Json, Question]]:
    """The lists in a node that were cut short, each with the question that goes on with it."""
    for name, nested in shape.lists.items():
        if not node or not (listed := node.get(name)):
            continue
        if listed["pageInfo"]["hasNextPage"]:
            left = listed["totalCount"] - len(listed["nodes"])
            first = left if 0 < left < 100 else 100
            after = f"{nested.arguments} after:{literal(listed['pageInfo']['endCursor'])}"
            rest = Shape(shape.type, "", {name: Nested(nested.members, first, after)})
            yield listed, Question(f"node(id:{literal(node['id'])})", rest, first)
        if nested.members.lists:
            for member in nodes_of(node, name):
                yield from _cuts(member, nested.members)


def _query(questions: Sequence[Question], within: str, page_size: int) -> str:
    """Nodes of one shape share a fragment, which keeps the query short."""
    fragments: dict[str, str] = {}

    def spread(shape: Shape) -> str:
        lists = "".join(
            f" {name}(first:{min(nested.first, page_size)} {nested.arguments})"
            f"{{totalCount pageInfo{{hasNextPage endCursor}} nodes{{{spread(nested.members)}}}}}"
            for name, nested in shape.lists.items()
        )
        definition = f"on {shape.type}{{{shape.fields}{lists and ' id'}{lists}}}"
        return "..." + fragments.setdefault(definition, f"F{len(fragments)}")

    asked = " ".join(f"q{index}:{each.field}{{{spread(each.shape)}}}" for index, each in enumerate(questions))
    definitions = (f"fragment {name} {definition}" for definition, name in fragments.items())
    return "\n".join((f"query{{within:{within}{{{asked}}}}}" if within else f"query{{{asked}}}", *definitions))
