"""The retriever of Maniphest's tasks."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain

from tidings.errors import MALFORMED, UsageError
from tidings.fetching import Backend
from tidings.fetching.listing import Page, Place, Since
from tidings.model import Event, Item, Json, Seen, Step
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.phabricator.client import ConduitClient
from tidings.retrievers.phabricator.details import add_details
from tidings.retrievers.phabricator.events import task_events
from tidings.retrievers.phabricator.options import PhabricatorOptions
from tidings.retrievers.walks import changes_in_window

_ADDRESS = re.compile(r"(https?://[^/?#]+)(?:/|/T\d+|/maniphest(?:/[^?#]*)?)?(?:[?#].*)?", re.IGNORECASE)
_SETTLING_SECONDS = 5


class Phabricator(Backend[PhabricatorOptions, Since]):
    """The Maniphest tasks of a Phabricator or Phorge server, each with its history."""

    categories = ("task",)
    version = "2.0.0"
    full_every = "30d"

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(url)):
            raise UsageError(f"{url} is not the address of a Phabricator server, which is always a host of its own")
        return {"url": url if url.rstrip("/") == match[1] else match[1]}

    def answers(self) -> bool:
        return self._client.ping()

    def poll(self, checkpoint: Since | None) -> Iterator[Step]:
        client, now, cursor = self._client, self.context.now, None
        unwanted = {name.removeprefix("T") for name in self.options.blacklist_ids or ()}

        def ask(place: Place) -> Page:
            nonlocal cursor
            tasks, cursor = client.tasks(place.since, cursor if place.page else None)
            for task in tasks:
                with suppress(*MALFORMED):
                    if abs(now - self.metadata_updated_on(task)) < _SETTLING_SECONDS:
                        task["unsettled"] = now  # one more comment within that second would leave it looking the same
            return Page(tasks, cursor is not None)

        backlog = Backlog(self, _identified)
        for tasks, since in changes_in_window(self, checkpoint, ask, self.metadata_updated_on):
            wanted = [task for task in tasks if str(task.get("id")) not in unwanted]
            yield from chain.from_iterable(backlog.guarding(self._read)(wanted))
            yield since
        yield from backlog.retried(self._read)

    def _read(self, listed: list[Json]) -> Iterator[Iterable[Step]]:
        """The first round only notes which PHIDs there are, so that they can be asked for together."""
        histories = self._client.transactions([task["id"] for task in listed])
        tasks = [task | {"transactions": histories.get(str(task["id"]), [])} for task in listed]
        phids: set[str] = set()
        for task in tasks:
            task.pop("unsettled", None)
            with suppress(*MALFORMED):
                add_details(task, phids.add)
        described = self._client.described(phids)
        for task in tasks:
            with suppress(*MALFORMED):
                add_details(task, described.get)
            yield self.items([task])

    @cached_property
    def _client(self) -> ConduitClient:
        return ConduitClient(f"{self.origin.rstrip('/')}/", self.options, self.context)

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["fields"]["dateModified"])

    def stable(self, item: Item) -> object:
        """Without the profiles of the users and projects that it names."""
        fields = {name: value for name, value in item.data["fields"].items() if not name.endswith("Data")}
        return fields, [(each.get("transactionID"), each.get("comments")) for each in item.data["transactions"]]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return task_events(item)


def _identified(task: Json) -> tuple[str, Seen]:
    return f"task T{task.get('id')}", Seen("task", str(task.get("id")))
