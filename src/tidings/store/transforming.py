"""Deriving events from an item's versions, and comparing the results. Nothing here does I/O."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tidings.model import Artifact, Event, Item, Transformer


def derive_events(transformer: Transformer, versions: Sequence[Item], *, is_whole_history: bool) -> Iterator[Event]:
    """Yield the events of the last of `versions`, or of each if the transformer keeps earlier events.

    `versions` is oldest first. Unless `is_whole_history` is set, the earlier ones serve only as `previous`.
    """
    start = 0 if is_whole_history and transformer.keeps_earlier_events else len(versions) - 1
    for index in range(start, len(versions)):
        yield from transformer.events(versions[index], versions[index - 1] if index else None)


def has_different_events(transformer: Transformer, history: Sequence[Item], item: Item) -> bool:
    """Return True if `item` gives events, and they differ from those of the last version in `history`."""

    def try_derive(latest: Item) -> list[Event] | None:
        try:
            return list(derive_events(transformer, [*history[:-1], latest], is_whole_history=False))
        except Exception:  # the caller derives one of the two again, and reports the error
            return None

    return try_derive(item) not in (None, try_derive(history[-1]))


def is_published_alike(left: Event, right: Event) -> bool:
    """Return True if the events differ at most in their artifacts' scopes and in fractions of a second."""

    def strip_unpublished(event: Event) -> Event:
        artifacts = tuple(Artifact("", artifact.kind, artifact.name) for artifact in event.artifacts)
        return replace(event, time=event.time // 1, artifacts=artifacts)

    return strip_unpublished(left) == strip_unpublished(right)
