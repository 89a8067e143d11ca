"""Getting the result for each version of a file: from the cache, or else from an analyser on all cores."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from weakref import WeakValueDictionary

import msgspec

from tidings.errors import SourceError, format_bug, is_systematic
from tidings.fetching import Context, processes
from tidings.fetching.git import Reader
from tidings.fetching.parallel import CORES
from tidings.fetching.processes import Failure
from tidings.folders import scratch_folder
from tidings.model import Json
from tidings.retrievers.code.analyzer import ANALYZER_FAILED, Analyzer
from tidings.retrievers.code.errands import Piece, attempt
from tidings.text import to_json

MAX_FILE_BYTES = 10 << 20

_NOT_FILES = {"120000": "symbolic link", "160000": "submodule"}
_FILE_COST_BYTES = 1000  # what even an empty file costs
_MISHAP_SECONDS = 86400
_LOAD_SECONDS = 60

_Outcome = list[Json] | Failure | SourceError
_Start = Callable[[Piece], Callable[[], _Outcome]]


@dataclass(eq=False, slots=True, weakref_slot=True)
class Version:
    """A file's content, with its result once that is known. All trees that hold it share this object."""

    blob: str
    name: str
    result: Json | None = None
    is_ordered: bool = False
    is_mishap: bool = False
    """Whether its analysis ran out of time or memory or died, which the next one may not."""


class _Mishap(msgspec.Struct, array_like=True):
    time_limit: float
    believed_until: float


class _Cached(msgspec.Struct, array_like=True, omit_defaults=True):
    result: Json
    mishap: _Mishap | None = None


class Results:
    def __init__(self, analyzer: Analyzer, edition: str, read: Reader, context: Context, start: _Start, seconds: float):
        self._analyzer = analyzer
        self._edition = hashlib.sha256(edition.encode()).hexdigest()[:12]
        self._read = read
        self._memory = context.memory
        self._now = context.now
        self._start = start
        self._seconds = seconds
        self._versions: WeakValueDictionary[tuple[str, str], Version] = WeakValueDictionary()
        self._success_count = 0
        self._errors = Counter[str]()

    @classmethod
    @contextmanager
    def open(
        cls, analyzer: Analyzer, edition: str, read: Reader, context: Context, seconds: float
    ) -> Iterator[Results]:
        with scratch_folder() as scratch:
            work = partial(attempt, analyzer, read.blobs, str(scratch))
            with processes.starting(work, context, seconds=seconds, memory=analyzer.memory) as start:
                yield cls(analyzer, edition, read, context, start, seconds)

    def version(self, path: str, mode: str, blob: str) -> Version:
        if mode in _NOT_FILES:
            return Version(blob, "", {"error": _NOT_FILES[mode]}, is_ordered=True)
        key = blob, self._analyzer.reads_as(path)
        return self._versions.get(key) or self._versions.setdefault(key, Version(*key))

    def order(self, versions: Collection[Version]) -> Callable[[], None]:
        """Start on those that nobody has ordered yet. They have their results once the returned function is called."""
        wanted = {self._key(version): version for version in versions if not version.is_ordered}
        for version in wanted.values():
            version.is_ordered = True
        for key, value in self._memory.get_many(wanted).items():
            cached = msgspec.json.decode(value, type=_Cached)
            mishap, version = cached.mishap, wanted[key]
            version.is_mishap = mishap is not None
            if not mishap or (mishap.time_limit >= self._seconds and mishap.believed_until > self._now):
                wanted.pop(key).result = cached.result
                self._count_result(cached)
        started = [(piece, self._begin(piece)) for piece in self._pieces(list(wanted.values()))]

        def finish() -> None:
            for piece, outcome in started:
                self._keep(piece, outcome())

        return finish

    def raise_on_bug(self, *, is_first_read: bool) -> None:
        """Fail the poll if the analyser raised an exception on most files. Earlier polls count as one success."""
        if is_systematic(self._errors.total(), self._success_count + (not is_first_read)):
            ((example, _),) = self._errors.most_common(1)
            raise SourceError(format_bug(self._errors.total(), example))

    def _begin(self, piece: Sequence[Version]) -> Callable[[], _Outcome]:
        return self._start([(version.blob, version.name) for version in piece])

    def _pieces(self, versions: list[Version]) -> Iterator[list[Version]]:
        if not versions:
            return
        question = self._read("cat-file", "--batch-check=%(objectsize)", lines=[each.blob for each in versions])
        costs = {}
        for version, size in zip(versions, question.splitlines(), strict=True):
            if not size.isdigit():
                version.result = {"error": "not in this clone"}
            elif int(size) > MAX_FILE_BYTES:
                version.result = {"error": f"larger than {MAX_FILE_BYTES >> 20} MB"}
            else:
                costs[version] = int(size) + _FILE_COST_BYTES
        most = min(self._analyzer.piece_bytes, max(sum(costs.values()) // CORES, self._analyzer.piece_bytes // 20))
        piece, cost = [], 0
        for version, own_cost in costs.items():
            piece.append(version)
            if (cost := cost + own_cost) >= most:
                yield piece
                piece, cost = [], 0
        if piece:
            yield piece

    def _keep(self, piece: list[Version], outcome: _Outcome) -> None:
        if isinstance(outcome, SourceError):
            raise outcome
        if not isinstance(outcome, Failure):
            for version, result in zip(piece, outcome, strict=True):
                self._remember(version, _Cached(result))
        elif len(piece) > 1:  # find the file that is to blame
            for version, alone in [(version, self._begin([version])) for version in piece]:
                self._keep([version], alone())
        else:
            # The next poll tries again. If that fails too, the file is spared, so that it does not slow every poll.
            mishap = _Mishap(self._seconds, self._now + _MISHAP_SECONDS if piece[0].is_mishap else 0)
            self._remember(piece[0], _Cached({"error": f"{ANALYZER_FAILED}: {outcome.reason}"}, mishap))

    def _remember(self, version: Version, cached: _Cached) -> None:
        version.result, version.is_mishap = cached.result, cached.mishap is not None
        self._memory.put(self._key(version), to_json(cached))
        self._count_result(cached)

    def _count_result(self, cached: _Cached) -> None:
        if (error := cached.result.get("error")) is None:
            self._success_count += 1
        elif str(error).startswith(ANALYZER_FAILED) and not cached.mishap:
            self._errors[error] += 1

    def _key(self, version: Version) -> str:
        return f"{self._edition} {version.blob} {version.name}"


@contextmanager
def warming_up(analyzer: Analyzer, context: Context) -> Iterator[None]:
    """Have the processes start, and load the tool, while the caller finds out what they are to do."""
    with processes.starting(methodcaller("load"), context, seconds=_LOAD_SECONDS, memory=analyzer.memory) as start:
        for _ in range(CORES):
            start(analyzer)
        yield
