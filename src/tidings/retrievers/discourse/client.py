"""Discourse's JSON API."""

from itertools import batched, count
from typing import Annotated

from tidings.errors import Blocked, CacheMiss, Denied, NotFound, SourceError, Unreachable
from tidings.fetching import WebOptions, about
from tidings.fetching.client import Client
from tidings.model import Json, Reply

_POSTS_AT_ONCE = 20
_MOST_REQUESTS_FOR_A_TOPIC = 40  # it has to be read within one window of the default rate limit


class DiscourseOptions(WebOptions, frozen=True):
    url: Annotated[str, about("The address of the forum, or of one of its categories")]
    api_username: Annotated[str | None, about("The user that the API key acts as")] = None


class DiscourseClient(Client):
    """Its base is the forum's front page, with a slash at the end."""

    options: DiscourseOptions

    def sign_in(self) -> dict[str, str]:
        if not self.options.token:
            return super().sign_in()
        user = self.options.api_username or self.options.username
        return {"Api-Key": self.options.token} | ({"Api-Username": user} if user else {})

    def check(self, reply: Reply) -> None:
        super().check(reply)
        if reply.url.partition("?")[0] == f"{self.base_url}login":
            raise Denied(f"{self.base_url} is only for members; it needs an API key as the token, and its api_username")

    def topics(self, category: str | None, page: int) -> tuple[list[Json], bool]:
        """Pinned ones first and then the latest, and whether more may follow."""
        path = f"{category}/l/latest.json" if category else "latest.json"
        answer = self.get_json(path, {"order": "activity", "per_page": 100, "page": page})
        if not isinstance(answer, dict) or "topic_list" not in answer:
            raise SourceError(f"{self.base_url}{path} did not list any topics: {str(answer)[:200]}")
        listing = answer["topic_list"]
        topics = listing.get("topics") or []
        return topics, bool(topics) and (
            bool(listing.get("more_topics_url")) or len(topics) >= listing.get("per_page", 0)
        )

    def topic(self, number: int) -> Json | SourceError:
        """A topic with all its posts, or why it cannot be had."""
        try:
            topic: Json = self.get_json(f"t/{number}.json")
            if "post_stream" not in topic:
                raise SourceError(f"{self.base_url}t/{number}.json is not a topic: {str(topic)[:200]}")
            stream = topic["post_stream"]
            posts = {post["id"]: post for post in stream["posts"]}
            if "stream" in stream:
                self._add_by_id(number, posts, stream["stream"])
            else:  # a topic of many thousand posts does not list them
                self._add_by_page(number, posts)
        except Blocked, CacheMiss, Unreachable:
            raise
        except SourceError as failure:
            return failure
        stream["posts"] = list(posts.values())
        return topic

    def _add_by_id(self, number: int, posts: dict[int, Json], ids: list[int]) -> None:
        while missing := [each for each in ids if each not in posts]:
            before, size = len(posts), max(_POSTS_AT_ONCE, min(len(missing) // _MOST_REQUESTS_FOR_A_TOPIC + 1, 300))
            for post_ids in batched(missing, size):
                wanted = {"post_ids[]": post_ids, "include_raw": "true"}
                found = self.get_json(f"t/{number}/posts.json", wanted)["post_stream"]["posts"]
                posts.update((post["id"], post) for post in found)
            if len(posts) == before:  # they were deleted meanwhile
                return

    def _add_by_page(self, number: int, posts: dict[int, Json]) -> None:
        """Past the end, an old server has nothing and a new one gives the last page again."""
        for page in count(2):
            before = len(posts)
            try:
                found = self.get_json(f"t/{number}.json", {"page": page})["post_stream"]["posts"]
            except NotFound:
                return
            posts.update((post["id"], post) for post in found)
            if len(posts) == before:
                return
