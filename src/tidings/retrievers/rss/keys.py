"""Telling an edited entry from another entry.

Feeds reuse guids and links, within one reply and after the earlier entry has dropped out. So the first entry with an
identifier is stored under it, and any other under a digest of that and its traits.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from tidings.errors import TooLarge
from tidings.fetching.backend import storable_key
from tidings.fetching.listing import digest
from tidings.model import Item, Json, Memory
from tidings.retrievers.rss.entries import substance, text_of

_MOST_COMPARED = 200  # looking for edits compares each unknown entry with each missing one


class Traits(NamedTuple):
    link: str | None
    title: str | None
    date: str | None

    @classmethod
    def of(cls, entry: Json) -> Traits:
        return cls(
            entry.get("link"),
            entry.get("title") or entry.get("summary"),
            entry.get("published") or entry.get("updated"),
        )


def identifier(entry: Json) -> str:
    """What stays the same when the entry is edited, as far as the feed says."""
    return str(entry.get("id") or entry.get("link") or digest(Traits.of(entry)))


def assign(entries: Sequence[Json], memory: Memory, category: str, origin: str) -> Iterator[tuple[str, Json]]:
    """Each entry under its key, in the feed's order. One that is listed twice comes once."""
    groups: defaultdict[str, dict[str, Json]] = defaultdict(dict)
    for entry in entries:
        groups[storable_key(identifier(entry))].setdefault(_whole(entry), entry)
    keys: dict[int, str] = {}
    for shared, group in groups.items():
        keys |= {id(entry): key for key, entry in _settle(shared, [*group.values()], memory, category, origin).items()}
    return ((keys[id(entry)], entry) for entry in entries if id(entry) in keys)


def _settle(shared: str, group: list[Json], memory: Memory, category: str, origin: str) -> dict[str, Json]:
    """The keys of the entries that have one identifier."""
    first = memory.item(category, shared)
    if first is None and len(group) == 1:
        return {shared: group[0]}
    last_seen = msgspec.json.decode(memory.get(f"sharing {shared}") or b"[]", type=list[str])
    if first and first["origin"] == origin and len(group) == 1 and not last_seen and _may_be_edit(group[0], first.data):
        return {shared: group[0]}

    missing = {key: item for key in (shared, *last_seen) if (item := memory.item(category, key))}
    links = Counter(entry.get("link") for entry in group) | Counter(item.data.get("link") for item in missing.values())
    settled: dict[str, Json] = {}
    for mark in (_whole, Traits.of):  # the unchanged first, then those with only a new text
        stored = {mark(item.data): key for key, item in missing.items()}
        unknown = []
        for entry in group:
            if key := stored.pop(mark(entry), None):
                settled[key] = entry
                del missing[key]
            else:
                unknown.append(entry)
        group = unknown
    for entry in reversed(group):  # feeds list their oldest last
        key = digest([shared, Traits.of(entry)])
        if key in settled or not memory.item(category, key):
            key = _edited(entry, missing, links) or (key if first or shared in settled else shared)
        settled[digest([key, substance(entry)]) if key in settled else key] = entry
        missing.pop(key, None)
    memory.put(f"sharing {shared}", msgspec.json.encode(list(settled)))
    return settled


def _whole(entry: Json) -> str:
    return digest([Traits.of(entry), substance(entry)])


def _may_be_edit(entry: Json, earlier: Json) -> bool:
    """An identifier that was never shared is believed, unless all else speaks against it."""
    new, old = Traits.of(entry), Traits.of(earlier)
    if entry.get("id"):  # an edit moves `updated`, so only the date of publication is evidence
        return new.link == old.link or new.title == old.title or entry.get("published") == earlier.get("published")
    return new.title == old.title or (new.date == old.date if new.date else _same_text(entry, earlier))


def _edited(entry: Json, missing: dict[str, Item], links: Counter[str | None]) -> str | None:
    """The key of the missing entry that this one surely is. In doubt it is new: a double is better than a loss."""
    link, title, _ = Traits.of(entry)
    has_own_link = bool(link and entry.get("id")) and links[link] == 1
    for key, item in missing.items() if len(missing) <= _MOST_COMPARED else ():
        old = Traits.of(item.data)
        if (
            link == old.link
            and entry.get("published") == item.data.get("published")
            and (has_own_link or (title == old.title and _same_text(entry, item.data)))
        ):
            return key
    return None


def _same_text(entry: Json, earlier: Json) -> bool:
    try:
        return text_of(entry) == text_of(earlier)
    except TooLarge:  # such an entry is set aside later, and must not fail the whole feed here
        return False
