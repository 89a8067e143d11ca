"""The base of the retrievers that run an analyser over each commit."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

from tidings.errors import UsageError
from tidings.model import Event, Item, Json, Step
from tidings.retrievers.code import stored
from tidings.retrievers.code.analyzer import Analyzer, Tree
from tidings.retrievers.code.cache import FileMemory
from tidings.retrievers.code.options import CodeOptions
from tidings.retrievers.code.results import Results, warming_up
from tidings.retrievers.code.trees import Change, Trees, result_of, results_of
from tidings.retrievers.git.catching_up import News
from tidings.retrievers.git.following import HistoryBackend
from tidings.retrievers.git.log import BlobLog
from tidings.retrievers.git.options import GitCheckpoint
from tidings.text import to_json


class _Base(NamedTuple):
    """A commit whose item is stored, and the files whose results in it were mishaps."""

    commit: str
    mishaps: list[str]


class Analysis(HistoryBackend[CodeOptions]):
    """A subclass lists its `analyzers`. Each is a category, and the first is the default."""

    analyzers: ClassVar[tuple[type[Analyzer], ...]]
    other_names: ClassVar[dict[str, str]] = {}
    nearest: ClassVar[dict[str, str]] = {}
    """For each of Graal's categories whose tool is not supported, the one to use instead."""
    left_out: ClassVar[tuple[str, ...]] = ("files", "parents", "refs")
    """Fields of the commit."""
    checkpoint_commits = 50

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.categories = tuple(analyzer.category for analyzer in cls.analyzers)

    def __init__(self, *arguments: Any, category: str | None = None, **options: Any) -> None:
        if category in self.nearest:
            tool = category.split("_")[2]
            raise UsageError(
                f"{category} needs {tool}, which is not supported; the nearest is {self.nearest[category]}"
            )
        super().__init__(*arguments, category=self.other_names.get(category or "", category), **options)
        kind = self.analyzers[self.categories.index(self.category)]
        self.analyzer = kind(details=self.options.details, exec_path=self.options.exec_path)
        self._bases: dict[str, _Base | None] = {}

    def read(self) -> Iterator[Step]:
        name = self._mirror.default_path(self.origin, self.context.folder("analyses"))
        with FileMemory.open(name.with_name(f"{name.name}.db")) as memory:
            yield from self.bookmarked_steps(replace(self.context, memory=memory))

    def poll(self, checkpoint: GitCheckpoint | None) -> Iterator[Step]:
        # Later polls mostly find nothing.
        with nullcontext() if checkpoint else warming_up(self.analyzer, self.context):
            yield from super().poll(checkpoint)

    def fetch_from_cache(self, *_: Any, **__: Any) -> Iterator[Item]:
        return self.changed(replace(self.context, offline=True)).fetch()

    @property
    def is_stored(self) -> bool:
        return not isinstance(self.context.memory, FileMemory)

    def describe(self, news: News) -> Iterator[Item | None]:
        options, analyzer = self.options, self.analyzer
        selects = lru_cache(1 << 17)(lambda path: options.selects(path) and analyzer.accepts(path))
        with Results.open(analyzer, self._edition, news.read, self.context, options.time_limit) as results:
            trees = Trees(news.read, results, selects, whole=self.needs_whole_tree)
            log = BlobLog(news.read, news.mailmap, partial=news.snapshot.is_partial())
            for change in trees.analyzed(log.commits(news.wanted)):
                yield self._item(change, news)
            self.conclude(news, trees)
            results.raise_on_bug(is_first_read=not all(news.commits.values()))  # only a root commit has no parents

    @property
    def needs_whole_tree(self) -> bool:
        return self.analyzer.whole_tree

    def annotate(self, item: Item, change: Change) -> None:
        """Add to a commit's item."""

    def conclude(self, news: News, trees: Trees) -> None:
        """Called when every new commit has its item."""

    def _item(self, change: Change, news: News) -> Item | None:
        commit, analyzer = change.commit, self.analyzer
        if not self.wants(commit.time):
            return None
        if self.options.in_paths and not change.paths:
            self._bases[commit.id] = self._base(change)
            return None
        data = {name: value for name, value in commit.data([]).items() if name not in self.left_out}
        if tool := self.category.split("_", 2)[2:]:
            data["analyzer"] = tool[0]
        mishaps = sorted([path for path, version in change.after.items() if version and version.is_mishap])
        if analyzer.whole_tree:
            data |= self._whole_tree(change, mishaps)
        else:
            data["analysis"] = [analyzer.entry(path, result_of(change.after, path)) for path in change.paths]
        hints: Json = {
            "branch": news.branches.get(commit.id),
            "parents": commit.parents.split(),
            "method": self._method,
            "mishaps": mishaps,
        }
        item = self.item(data, updated_on=commit.time, **hints)
        item["graal_version"], item["category"] = item.pop("perceval_version"), self.category
        self.annotate(item, change)
        return item

    def _whole_tree(self, change: Change, mishaps: list[str]) -> Json:
        results = listed = results_of(change.after)
        fields: Json = {}
        if self.is_stored:
            if base := self._base(change):
                listed = {path: results[path] for path in (*change.paths, *base.mishaps) if path in results}
            removed = [path for path in change.paths if path not in results] if base else []
            fields["tree"] = stored.difference(base.commit if base else None, listed, removed)
            self._bases[change.commit.id] = _Base(change.commit.id, mishaps)
        analysis = self.analyzer.summarize(Tree(results, set(change.paths), listed))
        if isinstance(analysis, list):
            return fields | {"analysis": analysis}
        if failed := [{"file_path": path, "error": each["error"]} for path, each in listed.items() if "error" in each]:
            fields["unanalyzed"] = failed
        return fields | {"analysis": analysis if results or not self.options.entrypoint else {}}

    def _base(self, change: Change) -> _Base | None:
        """The commit whose stored item has the results of this one's first parent."""
        parent = change.commit.parents.partition(" ")[0]
        if parent in self._bases:
            return self._bases[parent]
        item = self.context.memory.item(self.category, parent) if parent else None
        return _Base(parent, item.hints["mishaps"]) if item and item.hints["method"] == self._method else None

    @cached_property
    def _edition(self) -> str:
        return self.analyzer.edition()

    @cached_property
    def _method(self) -> str:
        """Equal for items that were made in the same way."""
        options = self.options
        method = self._edition, options.entrypoint, options.in_paths, options.out_paths, options.time_limit
        return hashlib.sha256(to_json(method)).hexdigest()[:12]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        """Nobody did an analysis, and the commit has its own event."""
        return ()

    def stable(self, item: Item) -> object:
        return item.data["commit"], item.hints["parents"], item.hints["method"], item.hints["mishaps"]

    @classmethod
    def metadata_category(cls, data: Json) -> str:
        ending = f"_{data.get('analyzer')}"
        return next((category for category in cls.categories if category.endswith(ending)), cls.categories[0])
