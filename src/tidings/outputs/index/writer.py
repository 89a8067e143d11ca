"""Following the logs into an index, and building the next one."""

import logging
import time
from collections.abc import Callable, Sequence
from itertools import batched

from tidings.errors import TidingsError
from tidings.model import Filter
from tidings.outputs.index import documents
from tidings.outputs.index.engine import KINDS, Action, Index, SearchEngine
from tidings.outputs.writing import Writer
from tidings.store import Store, events, following, items, merges, sources
from tidings.store.following import Duty, Positions

log = logging.getLogger(__name__)

AT_ONCE = 1000

_LOOK_AT_ALIAS_SECONDS = 2.0
_LAST_READERS_SECONDS = 1.0


def follower_of(engine: SearchEngine, kind: str, uuid: str) -> str:
    return f"index {engine.alias(kind)} {uuid}"


class Feed:
    """What one index has still to get. Its cursors go by its uuid, so one that was lost is filled from the start."""

    def __init__(self, store: Store, engine: SearchEngine, kind: str, index: Index, target: str) -> None:
        self._store = store
        self._engine = engine
        self._kind = kind
        self._target = target
        self.index = index
        self.name = follower_of(engine, kind, index.uuid)

    @classmethod
    def for_next_index(cls, store: Store, engine: SearchEngine, kind: str) -> Feed:
        index = engine.create_next(kind)
        feed = cls(store, engine, kind, index, index.name)
        with store.writing() as db:
            merged = {"people": following.heads(db)["people"]} if kind == "events" else {}
            following.advance(db, feed.name, {kind: 0, **merged})
        return feed

    def publish(self) -> None:
        self._engine.publish(self._kind, self.index)
        with self._store.writing() as db:
            following.forget(db, follower_of(self._engine, self._kind, ""), but=self.name)

    def lag(self) -> int:
        with self._store.reading() as db:
            return following.lags(db)[self.name]

    def deliver(self) -> bool:
        """Write the next piece, and say whether there was one."""
        with self._store.reading() as db:
            heads, at = following.heads(db), following.positions(db, self.name)
        if not at:
            raise TidingsError(f"{self.index.name} was not written from this store; `tidings reindex` replaces it")
        if all(heads[name] <= position for name, position in at.items()):
            return False
        written: list[str] = []
        refused: dict[str, str] = {}

        def write(actions: Sequence[Action]) -> None:
            # What is read after the heads is at least as new as they are, so a late, stale request cannot win.
            refused.update(self._engine.write(self._target, actions, sum(heads.values())))
            written.extend(action.id for action in actions)

        reached = (self._events if self._kind == "events" else self._items)(at, heads, write)
        with self._store.writing() as db:
            following.advance(db, self.name, reached)
            following.note_refusals(db, self.name, refused, written)
        if refused:
            log.warning(
                "%s turned down %d documents; the first, %s, for %s",
                self.index.name,
                len(refused),
                *min(refused.items()),
            )
        return True

    def _events(self, at: Positions, heads: Positions, write: Callable[[Sequence[Action]], None]) -> Positions:
        with self._store.reading() as db:
            reached = min(heads["people"], at["people"] + AT_ONCE)
            outdated = merges.events_to_rewrite(db, at["people"], reached, at["events"])
            page = events.following(db, Filter(), at["events"], AT_ONCE)
        write(documents.of_events(page.events))
        for positions in batched(outdated, AT_ONCE):
            with self._store.reading() as db:
                again = events.at_positions(db, positions)
            write(documents.of_events(again))
        return {"events": page.next, "people": reached}

    def _items(self, at: Positions, _: Positions, write: Callable[[Sequence[Action]], None]) -> Positions:
        with self._store.reading() as db:
            versions, reached = items.versions_following(db, at["items"], AT_ONCE)
            actions = list(documents.of_items(db, versions))
            purged = sources.purged_between(db, at["items"], reached)
        write(actions)
        for source, position in purged:
            self._engine.delete_source(self._target, source, position)
        return {"items": reached}


class IndexWriter(Writer):
    def __init__(self, engine: SearchEngine, kind: str, store: Store, holder: str) -> None:
        super().__init__(f"index {engine.alias(kind)}", store, holder)
        self._engine = engine
        self._kind = kind
        self._feed: Feed | None = None
        self._looked = 0.0

    def deliver(self) -> bool:
        feed, self._feed = self._feed, None  # after any failure, look again at what stands behind the alias
        if not feed or time.monotonic() - self._looked > _LOOK_AT_ALIAS_SECONDS:
            feed, self._looked = self._current(), time.monotonic()
        more = feed.deliver()
        self._feed = feed
        return more

    def _current(self) -> Feed:
        index = self._engine.current(self._kind)
        if index is None:
            first = Feed.for_next_index(self.store, self._engine, self._kind)
            first.publish()
            index = first.index
        return Feed(self.store, self._engine, self._kind, index, self._engine.alias(self._kind))


def reindex(store: Store, engine: SearchEngine, holder: str) -> dict[str, int]:
    """Fill new indexes from the store, and then put them in place. Returns how many documents each turned down.

    A running writer goes on with the old ones meanwhile, and takes up the new ones' cursors afterwards.
    """
    duty = Duty(store, f"reindex {engine.name}", holder)

    def go_on() -> None:
        if not duty.is_mine():
            raise TidingsError(f"another process is building the next index for {engine.name}")

    def catch_up(feed: Feed) -> None:
        while feed.lag() >= AT_ONCE and feed.deliver():  # a busy store would never let it get quite to the end
            go_on()
        feed.deliver()

    go_on()
    try:
        feeds = {kind: Feed.for_next_index(store, engine, kind) for kind in KINDS}
        for kind, feed in feeds.items():
            catch_up(feed)
            count, reason = _refused(store, feed.name)
            if (current := engine.current(kind)) and count > _refused(store, follower_of(engine, kind, current.uuid))[
                0
            ]:
                raise TidingsError(
                    f"{current.name} stays, since the new index turned down {count:,} documents: {reason}"
                )
        for feed in feeds.values():
            catch_up(feed)
            feed.publish()
        time.sleep(_LAST_READERS_SECONDS)
    finally:
        if duty.is_mine():
            for kind in KINDS:
                kept = engine.drop_unpublished(kind)
                with store.writing() as db:
                    following.forget(
                        db, follower_of(engine, kind, ""), but=follower_of(engine, kind, kept.uuid if kept else "")
                    )
    return {feed.index.name: _refused(store, feed.name)[0] for feed in feeds.values()}


def _refused(store: Store, follower: str) -> tuple[int, str]:
    with store.reading() as db:
        return following.refusals(db).get(follower, (0, ""))
