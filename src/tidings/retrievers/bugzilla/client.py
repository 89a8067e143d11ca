"""Bugzilla's REST API."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qs, urlencode, urlsplit

from msgspec.structs import replace

from tidings.errors import Denied, NotFound, SourceError
from tidings.fetching import Context
from tidings.fetching.listing import Page, Place
from tidings.model import Json, Reply
from tidings.retrievers.bugzilla.options import BugzillaOptions
from tidings.retrievers.sites import (
    SiteClient,
)
from tidings.times import iso

_PARTS = {"comments": "comment", "history": "history", "attachments": "attachment"}
_NO_SUCH_BUG, _PRIVATE_BUG = 101, 102
_REFUSALS = frozenset({300, 301, 305, 306, 307, 410})


class _DeletedBug(NotFound):
    pass


class _PrivateBug(Denied):
    pass


class _WantsBearer(Denied):
    """Red Hat's Bugzilla takes a key only in a header, and the stock one only in the address."""


class BugzillaClient(SiteClient):
    options: BugzillaOptions
    bearer = False
    longest_page = 0

    def __init__(self, url: str, options: BugzillaOptions, context: Context) -> None:
        self._key = options.api_key or options.token
        if self._key:
            options = replace(options, secret_query=urlencode({_parameter_for(self._key): self._key}))
        elif options.username:
            options = replace(options, secret_query=urlencode({"password": options.password or ""}))
        super().__init__(url, options, context)

    def sign_in(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self.bearer else {}

    def signed(self, url: str, body: bytes | None) -> tuple[str, bytes | None]:
        if self.bearer:
            return url, body
        if self.options.username and not self._key and "login" not in parse_qs(urlsplit(url).query):
            url += ("&" if "?" in url else "?") + urlencode({"login": self.options.username})
        return super().signed(url, body)

    def check(self, reply: Reply) -> None:
        is_short_json = len(reply.body) < 10_000 and reply.body.lstrip().startswith(b"{")
        if not (is_short_json and (answer := self.json(reply)).get("error") is True):
            return super().check(reply)
        code, message = answer.get("code"), f"{self.base_url} answered: {answer.get('message')}"
        if code in (_NO_SUCH_BUG, _PRIVATE_BUG):
            raise _DeletedBug(message) if code == _NO_SUCH_BUG else _PrivateBug(message)
        if "'Authorization' header" in message:
            raise _WantsBearer(message)
        raise Denied(message) if code in _REFUSALS else SourceError(message)

    def bugs(self, place: Place) -> Page:
        question = {"product": self.options.product, "component": self.options.component, "include_fields": "_all"}
        question |= {"last_change_time": iso(place.since), "order": "changeddate,bug_id"}
        paging = {"limit": self.options.max_bugs, "offset": place.offset or None}
        try:
            bugs = self.get_with("bugs", "rest/bug", question | paging)["bugs"]
        except _WantsBearer:
            if self.bearer or not self._key:
                raise
            self.bearer = True
            return self.bugs(place)
        # A site lowers the limit without a word, so a page is surely the last only if a longer one has come.
        self.longest_page = max(self.longest_page, len(bugs))
        return Page(bugs, 0 < len(bugs) == self.longest_page)

    def parts(self, ids: Sequence[int]) -> dict[str, dict[int, list[Json]]]:
        """The comments, the history and the attachments of each bug that can still be seen."""
        return dict(zip(_PARTS, self.each(lambda part: self._part(part, ids), list(_PARTS)), strict=True))

    def _part(self, part: str, ids: Sequence[int]) -> dict[int, list[Json]]:
        if not ids:
            return {}
        question = {"ids": ids, "exclude_fields": "data" if part == "attachments" else None}
        try:
            bugs = self.get_json(f"rest/bug/{ids[0]}/{_PARTS[part]}", question)["bugs"]
        except _DeletedBug, _PrivateBug:  # one of them spoils the request for all
            half = len(ids) // 2
            return self._part(part, ids[:half]) | self._part(part, ids[half:]) if half else {}
        if part == "history":
            found = {bug["id"]: bug[part] for bug in bugs}
        else:
            found = {int(number): each[part] if part == "comments" else each for number, each in bugs.items()}
        return {number: found.get(number, []) for number in ids}

    def confirm_product(self) -> None:
        """Searching a product that is not there finds nothing, and is no error."""
        if (name := self.options.product) and not self.get_json("rest/product", {"names": name})["products"]:
            raise NotFound(f"{self.base_url} has no product {name!r}, or hides it")

    def has_left(self, number: int) -> bool:
        """Whether the bug was deleted, or moved out of what is read."""
        try:
            (bug,) = self.get_json(f"rest/bug/{number}", {"include_fields": "product,component"})["bugs"]
        except (_DeletedBug, _PrivateBug) as error:
            return isinstance(error, _DeletedBug)
        wanted = {"product": self.options.product, "component": self.options.component}
        return any(name and bug[field].casefold() != name.casefold() for field, name in wanted.items())


def _parameter_for(key: str) -> str:
    """A token from signing in starts with the user's number, and an API key has no hyphen."""
    return "token" if re.fullmatch(r"\d+-\w+", key) else "api_key"
