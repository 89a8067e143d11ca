"""What the chat services' APIs have in common."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any

from tidings.errors import Denied, NotFound, SourceError
from tidings.fetching import Context, WebOptions, about
from tidings.model import Json, Reply
from tidings.retrievers.sites import SiteClient
from tidings.text import one_line

_WORDS_OF_A_FAILURE = ("errcode", "error", "description", "message", "msg")


class ChatOptions(WebOptions, kw_only=True, frozen=True):
    max_items: Annotated[int | None, about("Messages to ask for at once; the most allowed by default", above=0)] = None


class ChatClient(SiteClient):
    """Passes on the service's own reason for a failure, and asks for each profile once."""

    def __init__(self, url: str, options: WebOptions, context: Context) -> None:
        super().__init__(url, options, context)
        self.people: dict[str, Json | None] = {}

    def kind_of_failure(self, failure: Json) -> type[SourceError] | None:
        """For a service whose statuses do not tell."""
        return None

    def seconds_to_wait(self, reply: Reply, failure: Json) -> float | None:
        """For a service that may name its pause elsewhere than in `Retry-After`."""
        return None

    def ask(self, member: str | None, url: str, params: Mapping[str, Any] | None = None) -> Any:
        """A JSON object with this member, or with None a list. Anything else is a failure, whatever its status."""
        return self.answer_in(self.get(url, params), member)

    def answer_in(self, reply: Reply, member: str | None) -> Any:
        answer = self.json(reply)
        if isinstance(answer, dict) and member in answer if member else isinstance(answer, list):
            return answer
        raise self._explained(SourceError(f"{reply.url.partition('?')[0]} sent no {member or 'list'}"), reply)

    def is_deleted(self, url: str) -> bool:
        """False too where the user may not look."""
        try:
            self.get(url)
        except (NotFound, Denied) as refusal:
            return isinstance(refusal, NotFound)
        return False

    def profiles(self, users: Iterable[str | None], profile: Callable[[str], Json]) -> dict[str, Json]:
        """The profiles of those of these users who have one."""
        wanted = [user for user in dict.fromkeys(users) if user]

        def if_any(user: str) -> Json | None:
            with suppress(NotFound):
                return profile(user)
            return None

        if unknown := [user for user in wanted if user not in self.people]:
            self.people.update(zip(unknown, self.each(if_any, unknown), strict=True))
        return {user: found for user in wanted if (found := self.people[user])}

    def check(self, reply: Reply) -> None:
        try:
            super().check(reply)
        except SourceError as error:
            raise self._explained(error, reply) from None

    def pause_asked(self, reply: Reply, refusals: int) -> float | None:
        if reply.status == 429 and "retry-after" not in reply.headers:
            with suppress(LookupError, TypeError, ValueError):
                if (seconds := self.seconds_to_wait(reply, _failure(reply))) is not None:
                    return seconds
        return super().pause_asked(reply, refusals)

    def _explained(self, error: SourceError, reply: Reply) -> SourceError:
        failure = _failure(reply)
        words = [failure[name] for name in _WORDS_OF_A_FAILURE if failure.get(name)]
        words += [f"it needs the scope {failure['needed']}"] if "needed" in failure else []
        kind = self.kind_of_failure(failure) or type(error)
        advice = "; check the credentials" if kind is Denied and not isinstance(error, Denied) else ""
        return kind(f"{error}{advice}" + (f" ({one_line(': '.join(map(str, words)))[:300]})" if words else ""))


def _failure(reply: Reply) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(body := json.loads(reply.body), dict):
            return body
    return {}
