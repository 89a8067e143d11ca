"""Polling a forum's list of topics, and the events of a topic."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from tidings.errors import Denied, NotFound, SourceError, UsageError
from tidings.fetching import Backend
from tidings.fetching.listing import digest
from tidings.model import Checkpoint, Event, Identity, Item, Json, Recovered, Seen, SetAside, Step, Withdrawal
from tidings.retrievers.discourse.client import DiscourseClient, DiscourseOptions
from tidings.retrievers.forums import Topic
from tidings.retrievers.sites import realm
from tidings.text import html_to_text
from tidings.times import epoch

_ADDRESS = re.compile(
    r"(?P<site>https?://[^/?#]+(?:/(?!c/|t/|latest\b|categories\b|top\b)[^/?#.]+)?)"
    r"(?:/(?P<category>c/(?:[^/?#]+/)*?\d+)(?:/l/\w+)?|/latest|/categories|/top)?/?(?:[?#].*)?",
    re.IGNORECASE,
)
_SIGNS_OF_CHANGE = ("bumped_at", "last_posted_at", "posts_count", "highest_post_number", "title", "category_id")
_WRITTEN_FOR_ALL = (1, 2)  # 3 is a note such as "closed this topic", and 4 is a whisper among the staff


class Walk(Struct, frozen=True):
    """A walk down the list of topics, which began when the latest activity was `top`."""

    top: float
    page: int = 0
    bumped: float | None = None
    """That of the topic which it read last."""


class Activity(Checkpoint, frozen=True):
    since: float = 0
    """Topics that were last active before this are stored."""
    front: dict[str, str] = {}  # noqa: RUF012 - msgspec copies it
    """How the topics on the first page looked when they were read."""
    walk: Walk | None = None
    failed: tuple[int, ...] = ()
    """The topics that the server failed to give, which each poll asks for again."""


class Discourse(Backend[DiscourseOptions, Activity]):
    """The topics of a Discourse forum, each with its posts."""

    categories = ("topic",)
    full_every = "7d"

    @classmethod
    def options_for(cls, url: str) -> Json:
        match = _parts(url)
        is_plain = match["category"] or url.rstrip("/") == match["site"]
        return {"url": url if is_plain else match["site"]}

    def answers(self) -> bool:
        self._client().topics(_parts(self.origin)["category"], 0)
        return True

    def poll(self, checkpoint: Activity | None) -> Iterator[Step]:
        client, self._reached = self._client(), checkpoint or Activity()
        self._failures: list[SourceError] = []
        yield from self._read(client, self._reached.failed)
        if self._reached.walk:
            yield from self._walk(client)
        yield from self._walk(client)
        yield from self._read(client, [item.data["id"] for item in self.vanished()])
        if self._failures:
            raise self._failures[0]

    def _read(self, client: DiscourseClient, numbers: Sequence[int]) -> Iterator[Step]:
        for number, topic in zip(numbers, client.each(client.topic, numbers), strict=True):
            yield from self._steps(number, topic)
            yield self._reached

    def _walk(self, client: DiscourseClient) -> Iterator[Step]:
        """Newest first, so that a topic which is bumped meanwhile pushes the others on and hides none."""
        category, walk = _parts(self.origin)["category"], self._reached.walk
        floor = max(self._reached.since, self._window[0])
        resumed_at = walk.bumped if walk else None
        page = max(walk.page - 1, 0) if walk else 0  # deletions may have pulled unread topics onto the page before
        listed: set[int] = set()
        while True:
            topics, more = client.topics(category, page)
            if listed:  # a deletion since the page before was listed has pulled a topic from this one onto it
                topics += client.topics(category, page - 1)[0]
            unlisted = {each["id"]: each for each in topics if each["id"] not in listed}
            topics = sorted(unlisted.values(), key=_bumped, reverse=True)
            listed.update(each["id"] for each in topics)
            walk = replace(walk, page=page) if walk else Walk(max(map(_activity, topics), default=0))
            front = self._reached.front
            if page == 0:
                front = {name: look for name, look in front.items() if int(name) in listed}
            wanted = [each for each in topics if self._is_due(each, floor, resumed_at)]
            for each, topic in zip(wanted, client.each(client.topic, [each["id"] for each in wanted]), strict=True):
                yield from self._steps(each["id"], topic)
                front = front | {str(each["id"]): _look(each)} if page == 0 else front
                walk = walk if each.get("pinned") else replace(walk, bumped=_bumped(each))
                yield replace(self._reached, front=front, walk=walk)
            self._reached = replace(self._reached, front=front, walk=walk)
            if not (more and topics) or any(_bumped(each) < floor for each in topics if not each.get("pinned")):
                break
            page += 1
        self._reached = replace(self._reached, since=max(self._reached.since, walk.top), walk=None)
        yield self._reached

    def _is_due(self, topic: Json, floor: float, resumed_at: float | None) -> bool:
        if look := self._reached.front.get(str(topic["id"])):
            return look != _look(topic)
        is_passed = resumed_at and _bumped(topic) > resumed_at and not topic.get("pinned")
        return _activity(topic) >= floor and not is_passed

    def _steps(self, number: int, topic: Json | SourceError) -> Iterator[Step]:
        failed = tuple(each for each in self._reached.failed if each != number)
        if isinstance(topic, NotFound):
            yield Recovered(f"topic {number}")
            yield Withdrawal(self.category, str(number))
        elif isinstance(topic, SourceError):
            self.answers()  # if the trouble is the key's or the server's, this raises before the topic is passed over
            if not isinstance(topic, Denied):
                self._failures += [] if number in self._reached.failed else [topic]
                failed += (number,)
            yield Seen(self.category, str(number))
            yield SetAside(f"topic {number}", str(topic))
        else:
            yield Recovered(f"topic {number}")
            yield from self.items([topic])
        self._reached = replace(self._reached, failed=failed)

    def _client(self) -> DiscourseClient:
        return DiscourseClient(f"{_parts(self.origin)['site']}/", self.options, self.context)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data.get("last_posted_at") or data["created_at"])

    def search_fields(self, data: Json) -> Json:
        return {"category_id": data.get("category_id")}

    def stable(self, item: Item) -> object:
        """Views, likes and reading times change all day."""
        posts = [[post.get(name) for name in ("id", "cooked", "username", "name")] for post in _posts(item)]
        return posts, [item.data.get(name) for name in ("title", "category_id", "tags", "closed", "archived")]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        site, number = _parts(item["origin"])["site"], item.data["id"]
        topic = Topic(site, number, item.data.get("title") or "(no title)", f"{site}/t/{number}")
        for post in _posts(item):
            name, username = post.get("name") or None, post.get("username")
            author = Identity(realm(site), name, None, username) if username else None
            said = epoch(post["created_at"]), author, html_to_text(post.get("cooked") or "")
            if post["post_number"] == 1:
                yield topic.opening(*said)
            else:
                yield topic.post(f"post {post['id']}", *said, f"{topic.link}/{post['post_number']}")


def _parts(url: str) -> re.Match[str]:
    if not (match := _ADDRESS.fullmatch(url)):
        raise UsageError(f"{url} is not the address of a Discourse forum, or of one of its categories")
    return match


def _posts(item: Item) -> list[Json]:
    posts = item.data["post_stream"]["posts"]
    return [post for post in posts if post.get("post_type", 1) in _WRITTEN_FOR_ALL and not post.get("deleted_at")]


def _time(topic: Json, *names: str) -> float:
    """The first of these times that the topic has."""
    for name in names:
        with suppress(LookupError, TypeError, ValueError):
            return epoch(topic[name])
    return 0


def _bumped(topic: Json) -> float:
    return _time(topic, "bumped_at", "last_posted_at", "created_at")


def _activity(topic: Json) -> float:
    """Staff can reply without bumping a topic."""
    return max(_bumped(topic), _time(topic, "last_posted_at"))


def _look(topic: Json) -> str:
    return digest([topic.get(name) for name in _SIGNS_OF_CHANGE])
