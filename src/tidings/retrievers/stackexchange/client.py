"""The Stack Exchange API, version 2.3."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlencode

from tidings.errors import Denied, SourceError, UsageError
from tidings.fetching import WebOptions, about
from tidings.fetching.client import Client
from tidings.model import Json, Reply

# Beyond the default ones: all that Perceval gives, the comments on answers, and the text of comments.
_FIELDS = {
    "question": "answers body_markdown can_close can_flag close_vote_count comment_count comments delete_vote_count "
    "down_vote_count favorite_count reopen_vote_count up_vote_count",
    "answer": "body_markdown can_flag comment_count comments down_vote_count link tags title up_vote_count",
    "comment": "body body_markdown can_flag link post_type",
    "shallow_user": "badge_counts",
}
_THROTTLED = 502
_REFUSED = (401, 402, 403, 405, 406)


class StackExchangeOptions(WebOptions, frozen=True):
    site: Annotated[str, about("The site, such as stackoverflow.com")]
    tagged: Annotated[str | None, about("Only questions with these tags, separated by ;")] = None
    access_token: Annotated[str | None, about("A user's access token; token is the app's key", secret=True)] = None
    max_questions: Annotated[int, about("How many questions to ask for at once", above=0)] = 100
    api_url: Annotated[str, about("The API's address", aliases=("base_url",), route=True)] = (
        "https://api.stackexchange.com"
    )

    def __post_init__(self) -> None:
        if self.access_token and not self.token:
            raise UsageError("option access_token needs the app's key as token")


class StackExchangeClient(Client):
    options: StackExchangeOptions

    def sign_in(self) -> dict[str, str]:
        return {}

    def signed(self, url: str, body: bytes | None) -> tuple[str, bytes | None]:
        secrets = {"key": self.options.token, "access_token": self.options.access_token}
        query = urlencode({name: secret for name, secret in secrets.items() if secret})
        return super().signed(f"{url}&{query}" if query else url, body)

    def pause_asked(self, reply: Reply, refusals: int) -> float | None:
        error = self._error(reply)
        if error.get("error_id") != _THROTTLED:
            return super().pause_asked(reply, refusals)
        seconds = re.search(r"(\d+) seconds", error.get("error_message", ""))
        return float(seconds[1]) if seconds else 60 * 4.0**refusals

    def check(self, reply: Reply) -> None:
        if error := self._error(reply):
            complaint = f"Stack Exchange answered {error.get('error_name')}: {error.get('error_message')}"
            if error["error_id"] in _REFUSED or "`key`" in complaint:
                raise Denied(f"{complaint}; check the credentials")
            raise SourceError(complaint)
        super().check(reply)

    def filter(self) -> str:
        """The name of the choice of fields that Tidings reads. It never changes or expires."""
        fields = ";".join(f"{kind}.{name}" for kind, names in _FIELDS.items() for name in names.split())
        answer = self._call("filters/create", {"include": fields, "base": "default", "unsafe": "false"})
        return str(answer["items"][0]["filter"])

    def questions(self, fields: str, since: float, page: int) -> Json:
        order = {"sort": "activity", "order": "asc", "min": int(since)}
        paging = {"page": page, "pagesize": min(self.options.max_questions, 100)}
        return self._call(
            "questions", {"site": self.options.site, "tagged": self.options.tagged, "filter": fields} | order | paging
        )

    def these_questions(self, fields: str, ids: list[str]) -> list[Json]:
        """Up to a hundred. Those that are deleted are left out."""
        found: list[Json] = self._call(
            f"questions/{';'.join(ids)}", {"site": self.options.site, "filter": fields, "pagesize": 100}
        )["items"]
        return found

    def _call(self, method: str, parameters: Mapping[str, Any]) -> Json:
        answer: Json = self.get_json(f"{self.base_url.rstrip('/')}/2.3/{method}", parameters)
        if "backoff" in answer and not self.context.offline:
            self.hold_off(answer["backoff"])
        return answer

    def _error(self, reply: Reply) -> Json:
        with suppress(SourceError, TypeError):
            if b'"error_id"' in reply.body and "error_id" in (answer := self.json(reply)):
                return dict(answer)
        return {}
