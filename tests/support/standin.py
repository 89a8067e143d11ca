"""What the stand-ins for GitLab, Gerrit and Launchpad share."""

import re
import time
from datetime import UTC, datetime
from itertools import count

LONG_AGO = 1_700_000_000


class StandIn:
    """Holds tickets by number. `routes` pairs patterns of paths with methods, which get the request and the groups.

    `meddle` sees each request first, and may answer it.
    """

    routes = ()
    missing = (404, {}, "Not found")

    def __init__(self, site):
        self.site, self.tickets, self.is_visible = site, {}, True
        self.meddle = lambda request: None
        self._numbers, self._clock = count(1), count(LONG_AGO, 10)
        self._is_live = False
        site.routes["*"] = self._answer

    def now(self):
        """Tickets are made long ago, and changed in the present."""
        return time.time() if self._is_live else next(self._clock)

    def grow(self, more, at=None, comments=1):
        self._is_live |= bool(self.site.requests)
        for _ in range(more):
            number, moment = next(self._numbers), at or self.now()
            self.tickets[number] = self.new_ticket(number, moment)
            for each in range(comments):
                self.add_comment(number, f"Comment {each}", moment, f"user{(number + each) % 7}")

    def comment(self, number, text, user="user1"):
        self._is_live = True
        self.add_comment(number, text, self.now(), user)

    def remove(self, number):
        del self.tickets[number]

    def listings(self):
        return [request for request in self.site.requests if self.is_listing(request)]

    def _answer(self, request):
        if answer := self.meddle(request) or self.refusal(request):
            return answer
        for pattern, method in self.routes:
            if self.is_visible and (match := re.fullmatch(pattern, request.path)):
                try:
                    return getattr(self, method)(request, *match.groups())
                except KeyError:
                    break
        return self.missing

    def refusal(self, request):
        return None


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def seconds(text):
    parsed = datetime.fromisoformat(text)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
