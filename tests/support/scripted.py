"""A retriever that yields whatever a test tells it to."""

from typing import ClassVar

import msgspec

from tidings.fetching import Backend, Options
from tidings.model import Checkpoint, Event


class ScriptedOptions(Options, frozen=True):
    url: str


class Mark(Checkpoint, frozen=True):
    at: int


class Scripted(Backend[ScriptedOptions, Mark]):
    """Its script is a function from the backend and a checkpoint to steps. An item's data lists its events."""

    categories = ("thing",)
    volatile = frozenset({"views"})
    scripts: ClassVar[dict] = {}

    def poll(self, checkpoint):
        return self.scripts[self.origin](self, checkpoint)

    def thing(self, key, *events, **data):
        return self.item({"id": key, "events": msgspec.to_builtins(events), **data})

    def events(self, item, previous):
        return msgspec.convert(item.data["events"], list[Event])

    @staticmethod
    def metadata_id(data):
        return data["id"]

    @staticmethod
    def metadata_updated_on(data):
        return 0.0


def happening(title, **fields):
    return Event(**{"type": "NOTE", "title": title, "time": 1704189600.0} | fields)
