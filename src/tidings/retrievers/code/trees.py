"""The files of each commit, worked out from those of its first parent."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tidings.fetching.git import Reader
from tidings.model import Json
from tidings.retrievers.code.results import Results, Version
from tidings.retrievers.git.commits import Commit

Files = dict[str, Version | None]
"""By path, with None for a file that is not to be analysed."""

_ABSENT = "000000"
# Both bound what is held at once, and count a tree as at least this part of the bound.
_KEPT_PATHS, _MOST_KEPT = 600_000, 300
_ROUND_PATHS, _MOST_IN_A_ROUND = 300_000, 100


@dataclass(slots=True)
class Change:
    commit: Commit
    before: Files
    after: Files
    paths: list[str]
    """Those to be analysed that it added, changed or deleted."""


class Trees:
    def __init__(self, read: Reader, results: Results, selects: Callable[[str], bool], *, whole: bool) -> None:
        """With `whole`, every file gets a result, and not only the changed ones."""
        self._read = read
        self._results = results
        self._selects = selects
        self._whole = whole
        self._kept: OrderedDict[str, Files] = OrderedDict()
        self._wanted: dict[Version, str] = {}

    def analyzed(self, commits: Iterable[Commit]) -> Iterator[Change]:
        """The processes work on one round of commits while the caller takes the round before."""
        previous: list[Change] = []
        finish_previous = self._order()
        for changes in self._rounds(commits):
            finish = self._order()
            finish_previous()
            yield from previous
            previous, finish_previous = changes, finish
        finish_previous()
        yield from previous

    def results_at(self, commit: str) -> dict[str, Json]:
        files = self._files(commit)
        self._order()()
        return results_of(files)

    def _order(self) -> Callable[[], None]:
        wanted, self._wanted = self._wanted, {}
        # By path, so that a file's versions mostly go to one process, which may remember what they share.
        return self._results.order(sorted(wanted, key=wanted.__getitem__))

    def _rounds(self, commits: Iterable[Commit]) -> Iterator[list[Change]]:
        changes: list[Change] = []
        most = _MOST_IN_A_ROUND // 5  # small at first, so that the processes start early
        for commit in commits:
            changes.append(self._change(commit))
            if len(changes) >= most or len(changes) * len(changes[-1].after) >= _ROUND_PATHS:
                yield changes
                changes, most = [], _MOST_IN_A_ROUND
        yield changes

    def _change(self, commit: Commit) -> Change:
        parent = commit.parents.partition(" ")[0]
        before = self._files(parent) if parent else {}
        after, paths = before.copy(), []
        for file in commit.files:
            if "newfile" in file or file["modes"][1] == _ABSENT:
                after.pop(file["file"], None)
            paths += [file["file"], *([file["newfile"]] if "newfile" in file else ())]
        for file in commit.files:
            if file["modes"][1] != _ABSENT:
                path = file.get("newfile") or file["file"]
                after[path] = version = self._version(path, file["modes"][1], file["indexes"][1])
                self._wanted |= {version: path} if version else {}
        self._keep(commit.id, after)
        return Change(commit, before, after, [path for path in dict.fromkeys(paths) if self._selects(path)])

    def _files(self, commit: str) -> Files:
        files = self._kept.get(commit)
        if files is None:
            files = {}
            for line in self._read("ls-tree", "-r", "-z", commit).decode(errors="backslashreplace").split("\0")[:-1]:
                described, _, path = line.partition("\t")
                mode, _, blob = described.split()
                files[path] = self._version(path, mode, blob)
            if self._whole:
                self._wanted |= {version: path for path, version in files.items() if version}
        self._keep(commit, files)
        return files

    def _version(self, path: str, mode: str, blob: str) -> Version | None:
        return self._results.version(path, mode, blob) if self._selects(path) else None

    def _keep(self, commit: str, files: Files) -> None:
        self._kept[commit] = files
        self._kept.move_to_end(commit)
        while len(self._kept) > max(2, min(_MOST_KEPT, _KEPT_PATHS // (len(files) + 1))):
            self._kept.popitem(last=False)


def result_of(files: Files, path: str) -> Json | None:
    version = files.get(path)
    return version.result if version else None


def results_of(files: Files) -> dict[str, Any]:
    return {path: version.result for path in sorted(files) if (version := files[path])}
