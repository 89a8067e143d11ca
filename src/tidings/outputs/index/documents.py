"""Events and items as documents of the index."""

from collections.abc import Iterable, Iterator

import msgspec
from sqlalchemy import Connection

from tidings.model import Json, PublishedEvent
from tidings.outputs.index.engine import Action
from tidings.store import items
from tidings.store.encoding import digest

_encode = msgspec.json.Encoder().encode


def of_events(events: Iterable[PublishedEvent]) -> list[Action]:
    return [Action(event.id, None if event.withdrawn else _encode(_event(event))) for event in events]


def _event(event: PublishedEvent) -> PublishedEvent | Json:
    if not event.participants:
        return event
    # The store can find an author's events after a merge, but not a participant's, so these stay as they were spelled.
    spelled = [{"name": each.name, "email": each.email} for each in event.participants]
    return msgspec.structs.asdict(event) | {"participants": spelled}


def of_items(db: Connection, versions: Iterable[items.Version]) -> Iterator[Action]:
    """One document for each item, but for a dated document one for each of its versions."""
    for version in versions:
        if version.is_latest:
            name = digest((version.source, version.category, version.key)).hex()  # items can share a uuid
            if version.category != "document":
                yield Action(name, version.published)
                continue
            for number, each in enumerate(items.history(db, version.item_id), 1):
                item = msgspec.json.decode(each.published)
                fields, ours = (
                    item.pop("data"),
                    {"source": each.source, "position": each.position, "latest": each.is_latest},
                )
                yield Action(f"{name}-{number}", _encode(item | fields | ours))
