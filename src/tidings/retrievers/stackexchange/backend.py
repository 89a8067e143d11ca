"""Polling a site's questions, and the events of a question."""

import argparse
import re
from collections.abc import Iterable, Iterator
from html import unescape
from itertools import batched
from urllib.parse import unquote

from tidings.errors import UsageError
from tidings.fetching import Backend, Command
from tidings.fetching.listing import Page, Place, Since, changes
from tidings.model import Checkpoint, Event, Identity, Item, Json, Step, Withdrawal
from tidings.retrievers.forums import Topic
from tidings.retrievers.stackexchange.client import StackExchangeClient, StackExchangeOptions
from tidings.text import html_to_text

_ADDRESS = re.compile(r"https?://(?:www\.)?([^/?#]+)(?:/questions(?:/tagged/([^/?#]+))?)?/?(?:[?#].*)?", re.IGNORECASE)
_SITES = re.compile(
    r"(?:(?!api\.|chat\.|data\.)[\w.-]+\.)?"
    r"(?:(?:stackoverflow|serverfault|superuser|askubuntu|stackapps|(?<=\.)stackexchange)\.com|mathoverflow\.net)"
)
# A comment does not count as activity, so questions are listed again for as long as most comments take to come.
_SECONDS_WATCHED = 86400
_SECONDS_WATCHED_DAILY = 30 * 86400
_IDS_AT_ONCE = 100
_WRITTEN = ("answer_id", "comment_id", "title", "body_markdown", "body", "tags", "accepted_answer_id", "closed_date")


class Questions(Checkpoint, frozen=True):
    filter: str
    since: Since | None = None
    looked_back: float = 0
    """When the quieter questions were last listed."""


class SiteAsFlag(Command):
    def setup_cmd_parser(self) -> argparse.ArgumentParser:
        parser = super().setup_cmd_parser()
        (positional,) = parser._get_positional_actions()
        parser._remove_action(positional)
        parser._positionals._group_actions.remove(positional)
        parser.add_argument("--site", required=True, help=positional.help)
        return parser


class StackExchange(Backend[StackExchangeOptions, Questions]):
    """The questions on a Stack Exchange site, each with its answers and comments."""

    categories = ("question",)
    full_every = "30d"
    command = SiteAsFlag

    @property
    def location(self) -> str:
        return self.options.api_url

    @classmethod
    def claims(cls, url: str) -> bool:
        match = _ADDRESS.fullmatch(url)
        return bool(match and _SITES.fullmatch(match[1].lower()))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(url)):
            raise UsageError(f"{url} is not a site or a tag, such as https://stackoverflow.com/questions/tagged/flask")
        tags = [unquote(tag) for tag in re.split(r"(?<!\+)\+(?=[^+])|%20| ", match[2] or "") if tag]
        if "or" in tags:
            raise UsageError("the API reads only questions that have all the tags; add each tag as a source")
        return {"site": match[1].lower(), "tagged": ";".join(tags)}

    def poll(self, checkpoint: Questions | None) -> Iterator[Step]:
        client = StackExchangeClient(self.options.api_url, self.options, self.context)
        fields = checkpoint.filter if checkpoint else client.filter()

        def ask(place: Place) -> Page:
            answer = client.questions(fields, place.since, place.page + 1)
            return Page(answer["items"], answer["has_more"])

        start = (checkpoint and checkpoint.since) or Since(max(self._window[0], 0))
        now = self.context.now
        looked_back = checkpoint.looked_back if checkpoint and checkpoint.since else now
        if now - looked_back > _SECONDS_WATCHED and start.unsettled is None:
            looked_back, start = now, Since(min(start.time, max(self._window[0], now - _SECONDS_WATCHED_DAILY)))
        for questions, since in changes(start, ask, self.metadata_updated_on, now=now, lag=_SECONDS_WATCHED):
            yield from self.items(questions)
            yield Questions(fields, since, looked_back)
        gone = [item.key for item in self.vanished()]
        for ids in batched(gone, _IDS_AT_ONCE):
            retagged = client.these_questions(fields, list(ids))
            yield from self.items(retagged)
            yield from (Withdrawal(self.category, key) for key in sorted({*ids} - {*map(self.metadata_id, retagged)}))

    def rewind(self, checkpoint: Questions) -> Questions:
        return Questions(checkpoint.filter)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["question_id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["last_activity_date"])

    def search_fields(self, data: Json) -> Json:
        return {"tags": data.get("tags")}

    def stable(self, item: Item) -> object:
        """Votes, views and reputations change all day."""
        posts = [item.data, *item.data.get("answers", ())]
        posts += [comment for post in posts for comment in post.get("comments", ())]
        return [[post.get(name) for name in _WRITTEN] for post in posts]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        question = item.data
        named = re.match(r"https?://([^/]+)", question.get("link") or "")  # the site may go by a short name
        host = named[1] if named else item["origin"]
        site, number = f"https://{host}", question["question_id"]
        topic = Topic(site, number, unescape(question.get("title") or "(no title)"), f"{site}/q/{number}")
        answers = question.get("answers", ())
        yield topic.opening(*_said(question, host))
        for answer in answers:
            yield topic.post(f"answer {answer['answer_id']}", *_said(answer, host), f"{site}/a/{answer['answer_id']}")
        for comment in (comment for post in (question, *answers) for comment in post.get("comments", ())):
            link = f"{site}/posts/comments/{comment['comment_id']}"
            yield topic.post(f"comment {comment['comment_id']}", *_said(comment, host), link)


def _said(post: Json, host: str) -> tuple[float, Identity | None, str]:
    """Names are not unique here, so a user is known by their number."""
    owner = post.get("owner") or {}
    name = unescape(owner.get("display_name") or "") or None
    author = Identity(host, name, None, f"user{owner['user_id']}") if "user_id" in owner else None
    text = unescape(post.get("body_markdown") or "").replace("\r\n", "\n") or html_to_text(post.get("body") or "")
    return post["creation_date"], author, text
