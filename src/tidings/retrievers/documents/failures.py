"""What a crawl's failures add up to: hosts to leave alone, and one error for the poll."""

from collections import Counter
from urllib.parse import urlsplit

from tidings.errors import Blocked, SourceError
from tidings.retrievers.documents.client import Disallowed, NoRobots
from tidings.retrievers.documents.formats import Unreadable

# When this many fail in a row, the fault is the site's and not a document's.
MAX_FAILURES = 10
MAX_CHALLENGES = 3


class Failures:
    def __init__(self) -> None:
        self.worst: SourceError | None = None
        self.documents = 0
        self._in_a_row: Counter[str] = Counter()
        self._given_up: set[str] = set()

    def note_success(self, url: str) -> None:
        del self._in_a_row[_host(url)]

    def note(self, url: str, error: SourceError) -> None:
        if isinstance(error, Unreadable | Disallowed):  # the site did answer
            return
        self.documents += not isinstance(error, NoRobots)
        self._in_a_row[host := _host(url)] += 1
        if not isinstance(self.worst, Blocked):
            self.worst = error
        patience = 1 if isinstance(error, NoRobots) else MAX_CHALLENGES if isinstance(error, Blocked) else MAX_FAILURES
        if self._in_a_row[host] >= patience:
            self._given_up.add(host)

    def is_given_up(self, url: str) -> bool:
        return _host(url) in self._given_up


def _host(url: str) -> str:
    return urlsplit(url).netloc
