"""MediaWiki's `api.php`. Its operators ask for requests in series, so none are made side by side."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import batched
from urllib.parse import urlencode, urljoin, urlsplit

from msgspec import Struct

from tidings.errors import Blocked, Denied, NotFound, SourceError, Unreachable
from tidings.model import Json, Reply
from tidings.retrievers.sites import SiteClient

_IDS_AT_ONCE = 50
PROPERTIES = "ids|flags|timestamp|user|comment"
"""What is listed of a revision, as `history` gives it too."""

_API_LINK = re.compile(r'<link rel="EditURI"[^>]*href="([^"?]*/api\.php)\?action=rsd"')
_ERROR = re.compile(rb'\s*\{\s*"error"\s*:\s*\{\s*"code"\s*:\s*"([^"]*)"')
_REFUSALS = ("readapidenied", "permissiondenied", "mwoauth-")


class Site(Struct, frozen=True):
    api: str
    articles: list[int]
    """The namespaces that hold the wiki's content, as against talk, users and the like."""


class _Private(Denied):
    """The wiki itself refuses, and not something in front of it."""


class MediaWikiClient(SiteClient):
    api = ""
    _logged_in = False

    def sign_in(self) -> dict[str, str]:
        # A user's password is for `_log_in`.
        return {"Authorization": f"Bearer {self.options.token}"} if self.options.token else {}

    def pause_asked(self, reply: Reply, refusals: int) -> float | None:
        if _error_code(reply) in ("maxlag", "ratelimited"):
            reply = Reply(reply.url, 429, reply.headers, b"")
        return super().pause_asked(reply, refusals)

    def check(self, reply: Reply) -> None:
        if code := _error_code(reply):
            message = f"{reply.url.partition('?')[0]} answered {code}: {self.json(reply)['error'].get('info')}"
            if code.startswith(_REFUSALS):
                raise _Private(f"{message} It may need a username and a bot password.")
            raise SourceError(message)
        super().check(reply)

    def find_api(self) -> str:
        """The API is in the wiki's folder, or else its main page says where."""
        api = f"{self.base_url}api.php"
        try:
            reply = self.get(api, {"action": "query", "meta": "siteinfo", "format": "json"})
            if "MediaWiki" in self.json(reply)["query"]["general"]["generator"]:
                return reply.url.partition("?")[0]
        except _Private:
            return api
        except Blocked, Unreachable:
            raise
        except SourceError, LookupError, TypeError:
            pass
        page = self.request("GET", self.base_url, {"Accept": "text/html"})
        if link := _API_LINK.search(page.body[:200_000].decode(errors="replace")):
            return urljoin(page.url, urlsplit(unescape(link[1])).path)
        raise NotFound(f"{page.url} is not a MediaWiki, or is blocked by a sign-in page")

    def site(self) -> Site:
        self.api = self.find_api()
        namespaces = self.query({"meta": "siteinfo", "siprop": "namespaces"})["query"]["namespaces"]
        return Site(self.api, [each["id"] for each in namespaces.values() if "content" in each])

    def query(self, question: Json) -> Json:
        if self.options.username and not (self._logged_in or self.context.offline):
            self._log_in()
        common = {"action": "query", "format": "json", "utf8": 1, "maxlag": 5}
        answer: Json = self.get_json(self.api, common | question)
        if not isinstance(answer, dict) or not answer.keys() & {"query", "continue"}:
            raise SourceError(f"{self.api} did not answer as MediaWiki 1.27 or later does")
        return answer

    def continued(self, question: Json) -> Iterator[Json]:
        """Each part of the answer. One may be empty and still not the last."""
        following: Json | None = {}
        while following is not None:
            answer = self.query(question | following)
            yield answer.get("query", {})
            following = answer.get("continue")

    def history(self, page_id: int) -> Iterator[Json]:
        """The page, as often as it takes to list its revisions, oldest first."""
        for part in self.continued({"prop": "revisions", "pageids": page_id, "rvdir": "newer", "rvlimit": "max"}):
            yield from (page for page in part.get("pages", {}).values() if "revisions" in page)

    def texts(self, revision_ids: list[int]) -> dict[int, str | None]:
        """The text of each revision that exists; None if it is hidden."""
        question = {"prop": "revisions", "rvprop": "ids|content", "rvslots": "main"}
        return {
            revision["revid"]: None if "texthidden" in slot else slot.get("*")
            for ids in _listed(revision_ids)
            for part in self.continued(question | {"revids": ids})
            for page in part.get("pages", {}).values()
            for revision in page.get("revisions", ())
            for slot in [revision.get("slots", {}).get("main", revision)]  # slots came with 1.32
        }

    def deleted(self, revision_ids: list[int]) -> Iterator[int]:
        """Those of the revisions that the wiki says it does not have."""
        for ids in _listed(revision_ids):
            yield from map(int, self.query({"revids": ids})["query"].get("badrevids", ()))

    def _log_in(self) -> None:
        reply = self.unrecorded("GET", f"{self.api}?action=query&meta=tokens&type=login&format=json", {})
        form = {
            "action": "login",
            "format": "json",
            "lgname": self.options.username,
            "lgpassword": self.options.password or "",
            "lgtoken": self.json(reply)["query"]["tokens"]["logintoken"],
        }
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        outcome = self.json(self.unrecorded("POST", self.api, headers, urlencode(form).encode()))["login"]
        if outcome["result"] != "Success":
            raise Denied(f"{self.api} refused the username and password: {outcome.get('reason') or outcome['result']}")
        self._logged_in = True


def _listed(revision_ids: list[int]) -> list[str]:
    return ["|".join(map(str, group)) for group in batched(revision_ids, _IDS_AT_ONCE)]


def _error_code(reply: Reply) -> str | None:
    found = _ERROR.match(reply.body)
    return found[1].decode(errors="replace") if found else None
