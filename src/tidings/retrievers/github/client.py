"""Requests to GitHub: where its APIs are, how it limits them and how they fail."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from tidings.errors import Blocked, NotFound, SourceError
from tidings.fetching import Context
from tidings.fetching.client import Client
from tidings.model import Json, Reply
from tidings.retrievers.github import tokens
from tidings.retrievers.github.options import GitHubOptions, is_public_site
from tidings.retrievers.records import members, sent_at
from tidings.text import one_line

_SECONDARY_LIMIT = re.compile("secondary rate limit|abuse detection", re.IGNORECASE)
_SECONDARY_PAUSE = 60.0


class TooHeavy(SourceError):
    """GitHub gave up on the request, and may answer a smaller one."""


class TooDeep(SourceError):
    """GitHub pages no further into this listing."""


class Gone(NotFound):
    """GitHub says that it was deleted, which a 404 does not."""


class GitHubClient(Client):
    """Makes one request at a time, as GitHub asks."""

    accept = "application/vnd.github+json"
    options: GitHubOptions

    def __init__(self, options: GitHubOptions, context: Context, repository_id: int | None = None) -> None:
        site = "https://github.com" if is_public_site(options.site) else options.site
        if is_public_site(site) or (urlsplit(site).hostname or "").endswith(".ghe.com"):
            api = site.replace("://", "://api.")
            self.graphql_url = f"{api}/graphql"
        else:
            api, self.graphql_url = f"{site}/api/v3", f"{site}/api/graphql"
        super().__init__(f"{api}/", options, context)
        self.keep_secret(*options.tokens)
        self.repository_id = repository_id
        """Known once the repository has been renamed. Its old name may then go to another."""
        self.first_id: int | None = None
        """That of the repository that had the name when it was first read."""
        self._token, self._quota = "", "core"

    @property
    def repository(self) -> str:
        """The path under which the repository's resources are."""
        if self.repository_id:
            return f"repositories/{self.repository_id}"
        return f"repos/{self.options.owner}/{self.options.repository}"

    def note_renaming(self, reply: Reply) -> None:
        if renamed := re.search(r"/repositories/(\d+)(?:[/?]|$)", reply.url.removeprefix(self.base_url + "repos/")):
            self.repository_id = int(renamed[1])

    def is_displaced(self) -> bool:
        """Whether another repository has taken the name. If so, the first is asked for by its id from now on."""
        if self.repository_id:
            return False
        with suppress(NotFound):
            record = self.get_json(self.repository)
            found = record.get("id", self.first_id) if isinstance(record, dict) else self.first_id
            self.first_id = self.first_id or found
            self.repository_id = None if found == self.first_id else self.first_id
        return bool(self.repository_id)

    def record(self, path: str) -> Json:
        record = self.json(reply := self.get(path))
        if not isinstance(record, dict) or "id" not in record:
            raise SourceError(f"{reply.url} sent no record: {_complaint(reply) or 'it gave no reason'}")
        return record

    def listed(self, url: str, params: Mapping[str, Any] | None = None) -> list[Json]:
        pages = self.pages(url, {"per_page": self.options.page_size, **(params or {})})
        return [record for reply in pages for record in members(self, reply)]

    def admit(self, url: str) -> None:
        self._quota = "graphql" if url == self.graphql_url else "core"

    def sign_in(self) -> dict[str, str]:
        if self.options.github_app_id and not self.context.offline:
            token = tokens.app_token(self.base_url, self.options, self.context)
            if token != self._token:
                self.keep_secret(token)
            self._token = token
        else:
            self._token = min(self.options.tokens, key=self._seconds_until_refill, default="")
        return {"Authorization": f"Bearer {self._token}"} if self._token else {}

    def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Reply:
        return super().request(method, url, {"X-GitHub-Api-Version": "2022-11-28", **headers}, body)

    def worth_repeating(self, reply: Reply) -> bool:
        is_query_cut_off = self._quota == "graphql" and reply.status in (502, 504)  # GitHub fines each attempt
        return not is_query_cut_off and super().worth_repeating(reply)

    def pause_asked(self, reply: Reply, refusals: int) -> float | None:
        complaint = _complaint(reply)
        is_refusal = reply.status in (403, 429) or (self._quota == "graphql" and _is_limit(complaint))
        is_primary = _is_limit(complaint) and not _SECONDARY_LIMIT.search(complaint)
        # A query that costs more points than are left is refused before the quota is down to zero.
        is_spent = reply.headers.get("x-ratelimit-remaining") == "0" or (is_primary and self._quota == "graphql")
        refill = self._seconds_until_reset(reply) if is_spent else None
        if refill is not None:
            tokens.note_spent(self._token, self._quota, refill)
        if not is_refusal:
            return super().pause_asked(reply, refusals)
        if "retry-after" in reply.headers:
            return super().pause_asked(Reply(reply.url, 429, reply.headers, b""), refusals)
        if refill is not None:
            return min(map(self._seconds_until_refill, self.options.tokens), default=refill)
        return _SECONDARY_PAUSE * 2**refusals if reply.status == 429 or _is_limit(complaint) else None

    def check(self, reply: Reply) -> None:
        if reply.status == 200 and "html" in reply.headers.get("content-type", ""):
            raise Blocked(f"{reply.url} is blocked: it sent a web page, such as a sign-in or a bot check, for data")
        complaint = _complaint(reply) if reply.status >= 400 else ""
        if _is_limit(complaint):
            raise SourceError(f"{reply.url} still answers with a rate limit after the pauses it asked for")
        try:
            super().check(reply)
        except SourceError as error:
            kinds: dict[int, type[SourceError]] = {410: Gone, 422: TooDeep, 502: TooHeavy, 504: TooHeavy}
            if reply.url == self.graphql_url:  # one node that it fails on spoils a query, and halving finds it
                kinds[500] = TooHeavy
            advice = "check the name, and that the token may read it" if self._token else "a private one needs a token"
            detail = f"; {advice}" if reply.status == 404 else f" (GitHub says: {complaint})" if complaint else ""
            raise kinds.get(reply.status, type(error))(f"{error}{detail}") from None

    def _seconds_until_refill(self, token: str) -> float:
        return tokens.seconds_until_refill(token, self._quota)

    def _seconds_until_reset(self, reply: Reply) -> float | None:
        reset = reply.headers.get("x-ratelimit-reset", "")
        return max(float(reset) - sent_at(self, reply), 0) + 1 if re.fullmatch(r"\d+(\.\d+)?", reset) else None


def _complaint(reply: Reply) -> str:
    """What a reply of either API says is wrong, if anything."""
    if reply.body.lstrip().startswith(b"{") and (b'"message"' in reply.body or b'"errors"' in reply.body):
        with suppress(SourceError, AttributeError, TypeError):
            body = Client.json(reply)
            errors = [body] if "message" in body else body.get("errors") or []
            said = (f"{each.get('message', '')} {each.get('type', '')}".strip() for each in errors)
            return one_line("; ".join(dict.fromkeys(said)))[:500]
    return ""


def _is_limit(complaint: str) -> bool:
    return bool(re.search("rate.limit|abuse detection", complaint, re.IGNORECASE))
