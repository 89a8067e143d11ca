"""The retriever of a project's bugs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from operator import itemgetter
from urllib.parse import quote

from tidings.errors import NotFound, UsageError
from tidings.fetching import Backend
from tidings.fetching.listing import settled
from tidings.model import Event, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.launchpad.client import LaunchpadClient, name_in
from tidings.retrievers.launchpad.events import bug_events
from tidings.retrievers.launchpad.options import LaunchpadOptions
from tidings.retrievers.records import without
from tidings.retrievers.walks import Progress, changes_in_window, record_by_record
from tidings.times import epoch

_ADDRESS = re.compile(
    r"https?://(?:bugs\.|www\.)?launchpad\.net/(?!bugs\b)([a-z0-9][a-z0-9.+-]*)"
    r"(?:/\+source/([a-z0-9][a-z0-9.+-]*))?(?:/(?:\+bugs?\b.*)?)?(?:[?#].*)?",
    re.IGNORECASE,
)


class Launchpad(Backend[LaunchpadOptions, Progress]):
    """The public bugs of a project, a distribution or a package on Launchpad."""

    categories = ("issue",)
    full_every = "90d"
    volatile = frozenset({"heat", "http_etag", "can_expire", "owner_data", "person_data", "web_link", "self_link"})

    @cached_property
    def origin(self) -> str:
        return f"https://launchpad.net/{self.options.distribution.strip('/')}"

    @property
    def location(self) -> str:
        return self.options.api_url

    @cached_property
    def _client(self) -> LaunchpadClient:
        return LaunchpadClient(f"{self.options.api_url.rstrip('/')}/", self.options, self.context)

    @property
    def _target(self) -> str:
        names = (self.options.distribution.strip("/"), self.options.package)
        return "/+source/".join(quote(name, safe="/+") for name in names if name)

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(url)):
            raise UsageError(f"{url} is not like https://bugs.launchpad.net/project")
        return {"distribution": match[1].lower(), "package": match[2]}

    @classmethod
    def claims(cls, url: str) -> bool:
        return bool(_ADDRESS.fullmatch(url))

    def poll(self, checkpoint: Progress | None) -> Iterator[Step]:
        start, now = checkpoint or Progress(), self.context.now
        ask = partial(self._client.tasks, self._target, self.options.items_per_page)
        walk = changes_in_window(self, start.since, ask, itemgetter("time"))
        backlog, read = Backlog(self, _identified), partial(self._client.each, self._steps)
        pages = ((each, settled(since, now)) for each, since in walk)
        yield from record_by_record(start, pages, backlog.guarding(read))
        yield from backlog.retried(read)
        yield from (Withdrawal(self.category, item.key) for item in self.vanished() if self._has_moved(item.key))

    def _steps(self, record: Json) -> list[Step]:
        task, bug = record["task"], record["bug"]
        if bug == {}:
            bug = self._client.bug(task.get("bug_link"))
        if bug is None:
            return []
        try:
            return list(self.items([self._client.with_history(task, bug) if "id" in bug else task]))
        except NotFound:
            if self._client.bug(task["bug_link"]) is None:
                return []
            raise

    def _has_moved(self, bug_id: str) -> bool:
        """Launchpad deletes no bug. One that is not found is hidden, which withdraws nothing."""
        with suppress(NotFound):
            targets = [task["target_link"] for task in self._client.entries(f"bugs/{bug_id}/bug_tasks")]
            names = set(self._target.split("/"))  # a series may stand between the distribution and the package
            return not any(names <= set(target.split("/")) for target in targets)
        return False

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["bug_data"]["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["bug_data"]["date_last_updated"])

    def search_fields(self, data: Json) -> Json:
        return {"distribution": self.options.distribution}

    def stable(self, item: Item) -> object:
        """The bug, and not the task: its several tasks are one item, and its activity has their changes."""
        return without(self.volatile, [item.data[name] for name in ("bug_data", "messages_data", "activity_data")])

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return bug_events(item)


def _identified(record: Json) -> tuple[str, Seen]:
    number = name_in(str(record["task"].get("bug_link")))
    return f"bug #{number}", Seen("issue", number)
