"""The base of every retriever."""

import hashlib
import logging
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Self, get_args

import msgspec

from tidings import __version__
from tidings.credentials import REDACTED, conceal
from tidings.errors import MALFORMED, SourceError, UsageError, format_bug, is_systematic
from tidings.fetching.addresses import local_path
from tidings.fetching.archive import FolderArchive
from tidings.fetching.command import Command
from tidings.fetching.context import Context
from tidings.fetching.options import (
    Options,
    WebOptions,
    build,
    by_proper_name,
    declared,
    secret_texts,
    split_secrets,
)
from tidings.fetching.replaying import replay
from tidings.model import (
    Archive,
    Checkpoint,
    Event,
    Expected,
    Found,
    Item,
    Json,
    RecordError,
    Recording,
    Seen,
    SetAside,
    Step,
)
from tidings.text import to_json
from tidings.times import aware, parse_interval

log = logging.getLogger(__name__)

_PLAIN_KEY = re.compile("[^\0\ud800-\udfff]{1,255}")  # what every database can index


class Backend[OptionsT: Options, CheckpointT: Checkpoint](ABC):
    """Reads one kind of service. A subclass names its options and checkpoint: `Backend[MyOptions, MyCheckpoint]`."""

    categories: ClassVar[tuple[str, ...]]
    """The kinds of item it can read; the first is the default."""
    version: ClassVar[str] = "1.0.0"
    events_version: ClassVar[int] = 1
    """Increase it whenever `events` changes its result. Stored events are then derived again from their items."""
    volatile: ClassVar[frozenset[str]] = frozenset()
    """Fields of `data` that change without anyone doing anything, and so make no new version."""
    classified: ClassVar[tuple[str, ...]] = ()
    """Dotted paths of the personal fields of `data`."""
    full_every: ClassVar[str | None] = None
    """How often a source reads everything again by itself, to find what "changed since" does not show."""
    keeps_earlier_events: ClassVar[bool] = False
    """Whether each version gives only its own events, so that those of earlier versions stand."""
    erases_what_it_reads: ClassVar[bool] = False
    """Whether the service gives each thing to one reader only, so that an address can have only one source."""
    has_universal_keys: ClassVar[bool] = False
    """Whether a key means the same thing at any address, so that a source can go on where its service has moved."""
    rereads_when_changed: ClassVar[bool] = True
    """Whether new options can take in what the checkpoint has passed, so that a full pass must follow them."""
    rereads_set_aside_records: ClassVar[bool] = True
    """Whether to move the checkpoint back, after a bug or an upgrade, to read records that were set aside."""
    command: ClassVar[type[Command]] = Command

    options_type: ClassVar[type[Options]]
    checkpoint_type: ClassVar[type[Checkpoint]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if type(cls.events_version) is not int:
            raise TypeError(f"{cls.__name__}.events_version must be an integer, got {cls.events_version!r}")
        for base in cls.__dict__.get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, Options):
                    cls.options_type = argument
                elif isinstance(argument, type) and issubclass(argument, Checkpoint):
                    cls.checkpoint_type = argument

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.context = Context()
        self.options: OptionsT = build(self.options_type, arguments, options)  # type: ignore[assignment]
        conceal(secret_texts(self.options))
        self.category = self.options.category or self.categories[0]
        if self.category not in self.categories:
            raise UsageError(f"unknown category {self.category!r}; choose from {', '.join(self.categories)}")
        first, last = self.options.from_date, self.options.to_date
        self._window = (first.timestamp() if first else -math.inf, last.timestamp() if last else math.inf)
        if self._window[0] > self._window[1]:
            raise UsageError("from_date is later than to_date")
        full_every = getattr(self.options, "full_every", None) or self.full_every
        self.seconds_between_full_passes = parse_interval(full_every) if full_every else math.inf

    # What a retriever writes

    @abstractmethod
    def poll(self, checkpoint: CheckpointT | None) -> Iterator[Step]:
        """Yield what is new since `checkpoint`, and a new checkpoint wherever the work could be resumed."""

    @abstractmethod
    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        """What people did, according to this version of an item. It must depend on its arguments alone."""

    @staticmethod
    @abstractmethod
    def metadata_id(data: Json) -> str: ...

    @staticmethod
    @abstractmethod
    def metadata_updated_on(data: Json) -> float: ...

    # What a retriever may change

    @classmethod
    def metadata_category(cls, data: Json) -> str:
        return cls.categories[0]

    @classmethod
    def has_resuming(cls) -> bool:
        return True

    @classmethod
    def has_caching(cls) -> bool:
        return True

    @cached_property
    def origin(self) -> str:
        """The address of the source, without credentials: by default its first required option."""
        return str(getattr(self.options, self._address_option()))

    @property
    def location(self) -> str:
        """The address or the path that it reads. A retriever whose origin is a mere name must say so here."""
        paths = (name for name, option in declared(self.options_type).items() if option.required and option.path)
        return next((str(getattr(self.options, name)) for name in paths), self.origin)

    @property
    def records_replies(self) -> bool:
        """False if it reads files or a mirror, which are then their own raw cache."""
        return isinstance(self.options, WebOptions) and local_path(self.location) is None

    @classmethod
    def options_for(cls, url: str) -> Json:
        """The options that point this retriever at `url`. A `UsageError` says that it cannot read such an address."""
        return {cls._address_option(): url}

    @classmethod
    def claims(cls, url: str) -> bool:
        """Whether the address, or the local file at it, is plainly one for this retriever. It asks no server."""
        return False

    def answers(self) -> bool:
        """Ask the server whether it is this retriever's kind. Only used for an address that nobody claims."""
        return False

    def validate(self) -> None:
        """Raise a `UsageError` for settings that must not be saved, but that should not stop a stored source."""

    def parts(self) -> Sequence[Found]:
        """The sources that `tidings add` makes of a recognised address, if more than this one."""
        return ()

    def search_fields(self, data: Json) -> Json:
        return {}

    def stable(self, item: Item) -> object:
        """The part of an item whose change makes a new version."""
        return {name: value for name, value in item.data.items() if name not in self.volatile}

    def rewind(self, checkpoint: CheckpointT) -> CheckpointT | None:
        """The checkpoint from which a poll reads everything again."""
        return None

    def discard(self) -> None:
        """Delete the files kept for this source, which has been removed."""

    # What a retriever calls

    def item(self, data: Json, *, key: str | None = None, updated_on: float | None = None, **hints: Any) -> Item:
        """Put `data` in its envelope. `key` is for items that `metadata_id` cannot tell apart."""
        origin, item_id = self.origin, self.metadata_id(data)
        envelope = {
            "backend_name": type(self).__name__,
            "backend_version": self.version,
            "perceval_version": __version__,
            "timestamp": time.time(),
            "origin": origin,
            "uuid": hashlib.sha1(f"{origin}:{item_id}".encode(errors="surrogatepass")).hexdigest(),
            "updated_on": self.metadata_updated_on(data) if updated_on is None else updated_on,
            "classified_fields_filtered": None,
            "category": self.metadata_category(data),
            "search_fields": {"item_id": item_id, **self.search_fields(data)},
            "tag": self.options.tag or origin,
            "data": data,
        }
        if self.options.filter_classified and self.classified:
            envelope["classified_fields_filtered"] = list(self.classified)
            for path in self.classified:
                _remove(data, path.split("."))
        return Item(envelope, storable_key(key or item_id), hints)

    def items(self, records: Iterable[Json], **hints: Any) -> Iterator[Item | Seen | SetAside]:
        """Put each record in its envelope, or set it aside if it lacks an id or a time."""
        for data in records:
            key = None
            try:
                key = self.metadata_id(data)
                item = self.item(data, **hints)
            except MALFORMED as error:
                if key:
                    yield Seen(self.category, storable_key(key))
                name = key or f"with the digest {self._digest(data)}"
                log.debug("No id or time for %s", name, exc_info=True)
                yield RecordError(f"{self.category} {name}", f"it has no readable id or time: {error!r}")
            else:
                yield item

    def vanished(self, category: str | None = None) -> Iterator[Item]:
        """At the end of a full pass, the stored items that it should have come across and did not."""
        if self.options.to_date:  # an edit may have moved one past that date
            return
        memory, category = self.context.memory, category or self.category
        for key in memory.unseen(category):
            if (item := memory.item(category, key)) and self.wants(item["updated_on"]):
                yield item

    def wants(self, updated_on: float) -> bool:
        """Whether an item of this time is within the dates asked for. Those that are not are dropped anyway."""
        return self._window[0] <= updated_on <= self._window[1]

    # What users call

    def fetch(self, category: str | None = None, **options: Any) -> Iterator[Item]:
        """The source's items. Options given here, such as `from_date`, hold for this call."""
        backend = self.changed(category=category or self.options.category, **options)
        return backend._select_items(backend.read())

    def fetch_from_cache(self, since: datetime | None = None, archive: Archive | None = None) -> Iterator[Item]:
        """The items of the polls recorded since a time, read again without going online."""
        return self._select_items(self.replayed(aware(since).timestamp() if since else 0, archive or self._archive()))

    # What runs a poll

    def changed(self, context: Context | None = None, **options: Any) -> Self:
        """A copy with other options or another context, and nothing left over from an earlier poll."""
        other = type(self)(**msgspec.structs.asdict(self.options) | by_proper_name(self.options_type, options))
        other.context = context or replace(self.context, now=time.time())
        return other

    def steps(self, context: Context, checkpoint: Json | None = None) -> Generator[Step]:
        """Run one poll from a stored checkpoint."""
        backend = self.changed(context)
        yield from backend.counted(backend.poll(self.decode_checkpoint(checkpoint)))

    def counted(self, steps: Iterable[Step]) -> Iterator[Step]:
        """The steps that are within the dates asked for, tallied in the context as they pass."""
        counts = self.context.counts
        for step in steps:
            if isinstance(step, Item):
                if not self.wants(step["updated_on"]):
                    counts.filtered += 1
                    continue
                counts.read += 1
            elif isinstance(step, Expected):
                counts.expected = counts.read + step.count
            elif isinstance(step, SetAside):
                counts.set_aside += 1
            yield step

    def read(self) -> Iterator[Step]:
        """Run one poll without a store, from the beginning, and record its replies."""
        with ExitStack() as cleanup:
            context = self.context
            if recording := self.recording(context, None):
                archive = self._archive()
                if not self.options.archive_path:  # a folder that the user chose is theirs to prune
                    cleanup.callback(archive.prune)
                context = replace(context, record=cleanup.enter_context(archive.record(recording)))
            yield from self.steps(context)

    def replayed(self, since: float, archive: Archive) -> Generator[Step]:
        """Run the polls recorded since a time again, offline."""
        if self.records_replies:
            yield from self.counted(replay(self, archive, since))
        else:
            yield from self.steps(replace(self.context, offline=True))

    def recording(self, context: Context, checkpoint: Json | None) -> Recording | None:
        """How a poll begins, if it is to be recorded. Replies would hold what `filter_classified` leaves out."""
        if not self.records_replies or self.options.no_archive or self.options.filter_classified:
            return None
        public, secrets = split_secrets(self.options)
        options = public | dict.fromkeys(secrets, REDACTED)  # having a token can change what is asked
        return Recording(type(self).__name__, self.origin, context.now, options, checkpoint)

    def decode_checkpoint(self, stored: Json | None) -> CheckpointT | None:
        return None if stored is None else msgspec.convert(stored, self.checkpoint_type)  # type: ignore[return-value]

    @classmethod
    def _address_option(cls) -> str:
        return next(name for name, option in declared(cls.options_type).items() if option.required)

    def _digest(self, record: object) -> str:
        """Without what is volatile, or every poll would set the record aside under a new name."""
        if isinstance(record, dict):
            record = {name: value for name, value in record.items() if name not in self.volatile}
        return hashlib.sha256(to_json(record)).hexdigest()[:12]

    def _select_items(self, steps: Iterator[Step]) -> Iterator[Item]:
        """Yield the items among `steps`, and raise at the end if the errors among them point to a bug."""
        counts, error_count, example = self.context.counts, 0, ""
        earlier_count = counts.read + counts.filtered
        for step in steps:
            if isinstance(step, Item):
                yield step
            elif isinstance(step, SetAside):
                log.warning("Set aside %s: %s", step.where, step.reason)
                if isinstance(step, RecordError):
                    error_count, example = error_count + 1, f"{step.where}: {step.reason}"
        # With `from_date`, the service may have returned one malformed record and left out the valid ones.
        success_count = counts.read + counts.filtered - earlier_count + bool(self.options.from_date)
        if is_systematic(error_count, success_count):
            raise SourceError(format_bug(error_count, example))

    def _archive(self) -> FolderArchive:
        return FolderArchive(self.options.archive_path or self.context.folder("archives"))


def storable_key(key: str) -> str:
    """The key itself, or a digest of one that is too long or odd to index."""
    return key if _PLAIN_KEY.fullmatch(key) else hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _remove(value: Any, path: list[str]) -> None:
    if isinstance(value, list):
        for member in value:
            _remove(member, path)
    elif isinstance(value, dict) and path[1:]:
        _remove(value.get(path[0]), path[1:])
    elif isinstance(value, dict):
        value.pop(path[0], None)
