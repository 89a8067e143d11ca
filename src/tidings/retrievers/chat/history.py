"""Reading a channel whose history is listed newest first.

A walk goes down the history to a floor: the beginning for a first read or a full pass, and otherwise a little before
the last walk. The checkpoint has digests of the messages above that floor, so only those that changed cost anything.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tidings.errors import MALFORMED
from tidings.fetching.listing import LAG, digest
from tidings.fetching.options import Options
from tidings.model import Checkpoint, Json, Step
from tidings.retrievers.chat.client import ChatClient
from tidings.retrievers.chat.messages import Chat

_NEWS_EVERY = 300  # seconds after which a long walk lets the latest messages go first
_AT_ONCE = 50  # messages between checkpoints: few enough that their authors' profiles fit into one rate limit
_SURELY_THE_END = 20  # no server cuts its pages shorter than this


class Cursor(Struct, frozen=True, omit_defaults=True):
    """The service's own mark of a place in a listing, and how far to skip from there."""

    mark: str | None = None
    offset: int = 0
    page: int = 0
    size: int = 0
    """That of the page before, which shows how many the server gives."""


class Page(NamedTuple):
    messages: Sequence[Json]
    following: Cursor | None


Listing = Callable[[Cursor, float], Page]
"""Gives the page at a cursor. It may leave out what is older than the time."""


class Walk(Struct, frozen=True, omit_defaults=True):
    floors: tuple[float, ...]
    """How far back it goes in each listing."""
    turn_began: float
    known_to: float = 0
    """Messages before this time are only being rechecked."""
    listing: int = 0
    cursor: Cursor = Cursor()
    read: tuple[str, ...] = ()
    """The digests of what it has read of the page at the cursor."""


class History(Checkpoint, frozen=True):
    newest: float = 0
    checked: float = 0
    """When the latest walk began."""
    changed: float | None = None
    """Where to ask for changes from."""
    recent: dict[str, float] = {}  # noqa: RUF012 - msgspec copies it
    """The digests and times of the messages that the next walk will come across."""
    walks: tuple[Walk, ...] = ()
    """Those under way. The last goes first."""


class Channel[OptionsT: Options](Chat[OptionsT, History]):
    full_every = "1d"
    recheck_seconds: ClassVar[float] = 14 * 86400
    recheck_pages: ClassVar[float] = math.inf
    signs_of_replies: ClassVar[tuple[str, ...]] = ()
    """The fields that change when a thread does, if its replies have to be asked for."""

    @property
    @abstractmethod
    def client(self) -> ChatClient: ...

    @abstractmethod
    def history(self, cursor: Cursor, floor: float) -> Page: ...

    @abstractmethod
    def posted(self, message: Json) -> float:
        """The time by which it is listed."""

    @abstractmethod
    def read_messages(self, messages: Sequence[Json]) -> Iterable[Step]:
        """Their items, with what else those need, and the withdrawals of those that are marked as deleted."""

    def listings(self) -> Sequence[Listing]:
        return (self.history,)

    def replies(self, parent: Json, floor: float) -> list[Json]:
        return []

    def changes(self, since: float) -> tuple[Sequence[Json], bool]:
        """The messages changed or deleted since a time, if the service can tell, and whether that is all of them."""
        return (), True

    def deletions(self) -> Iterable[Step]:
        """Those that only a full pass shows, by what it did not come across."""
        return ()

    def earliest(self) -> float:
        return max(self._window[0], 0)

    def rewind(self, checkpoint: History) -> History:
        return History(changed=checkpoint.changed)  # no walk would show a deletion

    def poll(self, checkpoint: History | None) -> Iterator[Step]:
        self._state = checkpoint or History(changed=self.earliest() or None)
        self._given: set[str] = set()
        walks = self._state.walks
        if len(walks) != 1 or self.context.now - walks[0].turn_began < _NEWS_EVERY:
            yield from self._finish_walks()
        yield from self._begin_walk()
        yield from self._finish_walks()
        yield from self.deletions()

    def _begin_walk(self) -> Iterator[Step]:
        state, changed, is_complete = self._state, self._state.changed, True
        if changed is not None:
            messages, is_complete = self.changes(changed)
            yield from self._read(messages)
            self._given = set(map(self._look, messages))
            changed = max(changed, self._settled(messages))
        floor, known_to = (state.checked - self.recheck_seconds, state.newest) if is_complete else (0, 0)
        floors = [min(floor, known_to)] + [floor] * (len(self.listings()) - 1)
        walk = Walk(tuple(max(each, self.earliest()) for each in floors), self.context.now, known_to)
        self._state = replace(state, checked=self.context.now, changed=changed, walks=(*state.walks, walk))

    def _finish_walks(self) -> Iterator[Step]:
        rechecked = 0
        while self._state.walks:
            walk = self._state.walks[-1]
            floor = walk.floors[walk.listing]
            messages, following = self.listings()[walk.listing](walk.cursor, floor)
            times = [time for time in map(self._time, messages) if time is not None]
            if not walk.listing and walk.cursor == Cursor():
                changed = self._state.changed if self._state.changed is not None else self._settled(messages)
                self._state = replace(self._state, newest=max([self._state.newest, *times]), changed=changed)
            listed = {self._look(each): each for each in messages if (self._time(each) or floor) >= floor}
            yield from self._read_page(listed)
            oldest = min(times, default=math.inf)
            rechecked += not walk.listing and oldest <= walk.known_to
            if following and following != walk.cursor and oldest >= floor and rechecked < self.recheck_pages:
                ties = tuple(look for look, each in listed.items() if self._time(each) == oldest)
                yield self._moved(replace(walk, cursor=following, read=ties))
            else:
                rechecked = 0
                yield self._moved(replace(walk, listing=walk.listing + 1, cursor=Cursor(), read=()))

    def _read_page(self, listed: dict[str, Json]) -> Iterator[Step]:
        walk, recent, horizon = self._state.walks[-1], dict(self._state.recent), self._horizon()
        done = {*walk.read, *recent, *self._given}
        unread = [(look, each) for look, each in listed.items() if look not in done]
        parents = {look: each for look, each in unread if self._has_replies(each)}
        floor = self._state.walks[0].floors[walk.listing]  # a waiting walk will pass over what this one has read
        threads = self.client.each(lambda parent: self.replies(parent, floor), list(parents.values()))
        group: dict[str, Json] = {}
        for look, message in unread:
            group[look] = message
            if look in parents or len(group) == _AT_ONCE or look == unread[-1][0]:
                yield from self._read([*group.values(), *(next(threads) if look in parents else ())])
                walk, group = replace(walk, read=(*walk.read, *group)), {}
                yield self._moved(walk)
        recent |= {look: self._time(each) or self.context.now for look, each in listed.items()}
        self._state = replace(self._state, recent={look: time for look, time in recent.items() if time >= horizon})

    def _read(self, messages: Sequence[Json]) -> Iterator[Step]:
        yield from self.read_messages([each for each in messages if self._time(each) is not None])
        yield from self.items(each for each in messages if self._time(each) is None)

    def _moved(self, walk: Walk) -> History:
        waiting = self._state.walks[:-1]
        if walk.listing < len(walk.floors):
            walks = (*waiting, walk)
        else:
            walks = tuple(replace(each, turn_began=self.context.now) for each in waiting)
        self._state = replace(self._state, walks=walks)
        return self._state

    def _horizon(self) -> float:
        """The next walk's floor."""
        return min(self._state.checked - self.recheck_seconds, self._state.newest or math.inf)

    def _settled(self, messages: Sequence[Json]) -> float:
        """A time up to which all changes had been made when these were listed."""
        latest = 0.0
        for message in messages:
            with suppress(*MALFORMED):
                latest = max(latest, self.metadata_updated_on(message))
        return min(latest, self.context.now - LAG)

    def _time(self, message: Json) -> float | None:
        with suppress(*MALFORMED):
            return self.posted(message)
        return None

    def _has_replies(self, message: Json) -> bool:
        return self._time(message) is not None and any(map(message.get, self.signs_of_replies))

    def _look(self, message: Json) -> str:
        if self._time(message) is None:
            return digest(message)
        return digest([message.get(name) for name in (*self.lasting, *self.signs_of_replies)])


def behind(cursor: Cursor, marks: Sequence[tuple[str, object]], size: int) -> Cursor | None:
    """What follows a page of marks and times, where a service lists what is strictly older than a mark.

    The last time on the page is asked for again, since more messages may share it.
    """
    if mark := next((mark for mark, time in reversed(marks) if mark and time != marks[-1][1]), None):
        return Cursor(mark, size=len(marks))
    if len(marks) < min(size, cursor.size or _SURELY_THE_END):
        return None
    return Cursor(cursor.mark, cursor.offset + len(marks), cursor.page + 1, len(marks))
