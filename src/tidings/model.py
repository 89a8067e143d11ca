"""The words of Tidings, as types. Nothing here does I/O."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, Protocol

from msgspec import Struct, field

Json = dict[str, Any]


# What a poll yields


class Item(dict[str, Any]):
    """What a service said about one thing, in Perceval's envelope.

    `key` tells it from the source's other items of its category. `hints` is what the retriever knows beyond
    the envelope and needs for the item's events; it is stored with the item but never makes a version.
    """

    __slots__ = ("hints", "key")

    def __init__(self, envelope: Json, key: str, hints: Json) -> None:
        super().__init__(envelope)
        self.key = key
        self.hints = hints

    @property
    def data(self) -> Json:
        data: Json = self["data"]
        return data

    @property
    def category(self) -> str:
        category: str = self["category"]
        return category


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    """Says that everything yielded before it need not be read again. Each retriever adds its own fields."""


class Withdrawal(Struct, frozen=True):
    """The item with this key is gone from the service, so its events no longer stand."""

    category: str
    key: str


class Seen(Struct, frozen=True):
    """The item with this key is still there. A full pass says so of one that it does not read again."""

    category: str
    key: str


class Found(Struct, frozen=True):
    """Another source. It gets this one's project and interval, and on the same host its credentials."""

    type: str
    url: str
    name: str
    options: Json = {}


class SetAside(Struct, frozen=True):
    """A record that could not be read. `where` lets a user find it, and is the same on every poll."""

    where: str
    reason: str


class RecordError(SetAside, frozen=True):
    """A record that is set aside because reading it raised an unexpected exception. Too many of these fail the poll."""

    is_bug: bool = False
    """Whether the exception is one of `PROGRAMMING_ERRORS`."""


class Recovered(Struct, frozen=True):
    """A record that was set aside has now been read."""

    where: str


class Alias(Struct, frozen=True):
    """Whoever writes as `email`, and as `name` if there is one, is the owner of `proper_email`."""

    name: str
    email: str
    proper_email: str


class Aliases(Struct, frozen=True):
    """All that a source declares about who is who. It replaces what the source declared before."""

    entries: Sequence[Alias]


class Expected(Struct, frozen=True):
    """About this many more items will follow."""

    count: int


Step = Item | Checkpoint | Withdrawal | Seen | Found | SetAside | Recovered | Aliases | Expected


class Memory(Protocol):
    """What a poll knows of the earlier ones, beyond its checkpoint. Writes commit with the next batch."""

    def keys(self, category: str) -> Iterator[str]:
        """The keys of the stored items that are not withdrawn."""

    def unseen(self, category: str) -> Iterator[str]:
        """During a full pass, the stored keys that it has not come across so far. At other times, none."""

    def item(self, category: str, key: str) -> Item | None:
        """The latest stored version of an item."""

    def item_under(self, category: str, prefix: str) -> Item | None:
        """Like `item`, for a hexadecimal key of which only the beginning is known."""

    def get(self, name: str) -> bytes | None: ...

    def get_many(self, names: Iterable[str]) -> dict[str, bytes]:
        """The values of those names that have one."""

    def put(self, name: str, value: bytes) -> None:
        """Keep a value. One that marks work as done is put after that work's items were yielded."""

    def commit(self) -> None:
        """Store all that was yielded so far, for a poll that is about to tell the service so."""


# What items turn into


class Identity(Struct, frozen=True, array_like=True):
    """An author as one source spells them. `realm` is where the spelling holds: `git`, `mail` or a site's host."""

    realm: str
    name: str | None = None
    email: str | None = None
    username: str | None = None


class Artifact(Struct, frozen=True, array_like=True):
    """What an event touches. `scope` is its repository, list or tracker."""

    scope: str
    kind: str
    name: str


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something a person did. `key` tells it from the other events of its item, in every version."""

    type: str
    title: str
    time: float
    key: str = ""
    content: str = ""
    link: str | None = None
    author: Identity | None = None
    participants: tuple[Identity, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    thread: str | None = None
    branch: str | None = None


class Transformer(Protocol):
    """What the store needs from a retriever."""

    keeps_earlier_events: ClassVar[bool]

    def stable(self, item: Item) -> object:
        """The part of an item whose change makes a new version."""

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]: ...


# What readers get


class Author(Struct, frozen=True):
    """`person` and `username` belong to the merged person; `name` and `email` are as the source gave them."""

    person: str
    username: str
    name: str | None
    email: str | None


class NamedArtifact(Struct, frozen=True):
    kind: str
    name: str


class PublishedEvent(Struct, frozen=True, kw_only=True):
    """An event at its place in the log, with its people resolved."""

    position: int
    id: str
    type: str
    source: str
    project: str | None
    item: str | None
    title: str
    link: str | None
    time: str
    content: str
    author: Author | None
    participants: list[Author]
    artifacts: list[NamedArtifact]
    thread: str | None
    branch: str | None
    withdrawn: bool


class Filter(Struct, frozen=True, kw_only=True):
    """Which events a reader wants: those that match every given field, and any one of a field's values."""

    project: Sequence[str] = ()
    source: Sequence[str] = ()
    type: Sequence[str] = ()
    person: Sequence[str] = ()
    team: Sequence[str] = ()
    artifact: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    q: str = ""


# The raw cache


class Reply(Struct, frozen=True):
    """A service's answer as received, less its secrets. Header names are in lower case."""

    url: str
    status: int
    headers: dict[str, str]
    body: bytes


class Exchange(Struct, frozen=True):
    """A reply, under the credential-free fingerprint of its request."""

    fingerprint: str
    reply: Reply


class Recording(Struct, frozen=True):
    """How a recorded poll began, which is all it takes to run it again."""

    backend: str
    origin: str
    started: float
    options: Json
    checkpoint: Json | None
    complete: bool = True


class Archive(Protocol):
    """Somewhere that polls were recorded."""

    def recordings(self, backend: str, origin: str, since: float) -> Iterator[tuple[Recording, Iterator[Exchange]]]:
        """Each poll with its replies, oldest first."""


RAW_CACHE_SECONDS = 30 * 86400
RAW_CACHE_BYTES = 1 << 30


# Sources and jobs

DEFAULT_INTERVAL = 300.0

Health = Literal["new", "polling", "ok", "waiting", "failing", "paused", "completed"]
Halt = Literal["paused", "completed", "failed"]
JobStatus = Literal["started", "finished", "deferred", "failed", "stopped"]


class Schedule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a source's polls go by, beside its interval. Without any of this it is polled for ever."""

    max_retries: int | None = None
    """It gives up once this many jobs in a row have failed."""
    max_age: int | None = None
    """It is completed once it has had this many jobs, and the last one succeeded."""
    queue: str | None = None
    replay_since: float | None = None
    """It replays the polls recorded since this time, once, in place of going online."""
    unused: Json = {}
    """What it was posted with as a task and has no use for, kept for the task's view."""


class Source(Struct, frozen=True, kw_only=True):
    """One thing to poll. `options` holds no secret."""

    name: str
    type: str
    url: str
    project: str | None = None
    every: float = DEFAULT_INTERVAL
    options: Json = {}
    schedule: Schedule = field(default_factory=Schedule)


class Counts(Struct, kw_only=True):
    """What a job has done so far. `expected` is how many items it will have read in the end, where known."""

    read: int = 0
    expected: int | None = None
    stored: int = 0
    events: int = 0
    withdrawn: int = 0
    set_aside: int = 0
    filtered: int = 0
    """Items that were dropped for being outside the source's dates. They are not among `read`."""


class Outcome(Struct, frozen=True):
    """How a job ended. A deferred one goes on at `resume_at`; `message` says why it was deferred or failed."""

    status: JobStatus
    counts: Counts
    message: str | None = None
    resume_at: float | None = None


class LogEntry(Struct):
    created: float
    msg: str
    module: str
    level: int


class Journal(Struct, omit_defaults=True):
    """A job's log, and the least, the greatest and the last of its items' times and offsets."""

    log: list[LogEntry] = []
    times: tuple[float, float, float] | None = None
    offsets: tuple[Any, Any, Any] | None = None
    last_uuid: str | None = None


class Job(Struct, frozen=True, kw_only=True):
    """One attempt to poll a source."""

    id: str
    source: str
    number: int
    queue: str
    status: JobStatus
    message: str | None
    counts: Counts
    journal: Journal
    due_at: float
    started_at: float
    ended_at: float | None


class SourceStatus(Struct, frozen=True, kw_only=True):
    """A source and how it is doing. `progress` is that of its running job."""

    source: Source
    health: Health
    message: str | None
    failures: int
    last_success: float | None
    next_poll: float
    events: int
    set_aside: int
    progress: Counts | None
    halt: Halt | None = None
    """Why it is no longer polled."""
    waits_in: str | None = None
    """Its queue, while it is due and no worker has taken it."""
    age: int = 0
    """How many of its jobs have succeeded or failed since it was added or resumed."""
    created_at: float = 0
