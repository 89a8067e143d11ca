"""Trac's timeline, as a web page and as a feed."""

import re
from datetime import date
from urllib.parse import quote, urlsplit

from tidings.errors import Blocked, Denied, NotFound, SourceError
from tidings.model import Json
from tidings.retrievers.rss import feeds
from tidings.retrievers.sites import SiteClient

FIRST_DAY = date(2003, 1, 1)  # of the year in which Trac appeared; its timeline does not say where it begins
_LONGEST_SPAN = 365
_KINDS = dict.fromkeys(("ticket", "ticket_details", "wiki", "milestone"), "on")


class TracClient(SiteClient):
    def log_in(self) -> None:
        """Trac looks at a password only on this page, and gives a cookie for the others."""
        if self.options.username and not self.context.offline:
            reply = self.unrecorded("GET", f"login?referer={quote(self.base_url, safe='')}prefs", {})
            if urlsplit(reply.url).path.endswith("/login"):
                raise Denied(f"{self.base_url} is blocked by a sign-in form, which Tidings cannot fill in")

    def span(self) -> int:
        """Trac shortens a span that is too long. Only its web page says so."""
        page = self.request("GET", f"timeline?from={FIRST_DAY}&daysback={_LONGEST_SPAN}", {"Accept": "text/html"})
        if allowed := re.search(rb'name="daysback" value="(\d+)"', page.body):
            return max(int(allowed[1]), 1)
        raise NotFound(f"{self.base_url}timeline is not Trac's, or is blocked by a sign-in page")

    def timeline(self, first: date, last: date) -> list[Json]:
        """The entries of these days and all between them, in the server's time zone, oldest first."""
        question = {"format": "rss", "max": 0, "from": last, "daysback": max((last - first).days, 1)}
        reply = self.get("timeline", question | _KINDS)
        if "html" in reply.headers.get("content-type", ""):
            raise Blocked(f"{self.base_url}timeline is blocked by a web page, perhaps to sign in, in place of its feed")
        feed = feeds.parse(reply)
        if feed.is_cut_short:
            raise SourceError(f"the timeline of {self.base_url} breaks off before its end")
        return feed.entries[::-1]
