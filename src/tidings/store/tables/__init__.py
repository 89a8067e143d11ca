"""The schema as it is now. A change here needs a migration, and a test holds the two together."""

from tidings.store.tables.base import counters, metadata, packs
from tidings.store.tables.log import EventState, artifacts, event_artifacts, events
from tidings.store.tables.polling import (
    ItemState,
    item_versions,
    items,
    jobs,
    memory,
    recordings,
    replies,
    set_aside,
    sources,
)
from tidings.store.tables.serving import cursors, duties, tokens, undelivered
from tidings.store.tables.who import aliases, identities, owners, people

REVISION = "0002"

__all__ = [
    "REVISION",
    "EventState",
    "ItemState",
    "aliases",
    "artifacts",
    "counters",
    "cursors",
    "duties",
    "event_artifacts",
    "events",
    "identities",
    "item_versions",
    "items",
    "jobs",
    "memory",
    "metadata",
    "owners",
    "packs",
    "people",
    "recordings",
    "replies",
    "set_aside",
    "sources",
    "tokens",
    "undelivered",
]
