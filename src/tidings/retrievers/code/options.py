"""What the analyses take."""

from fnmatch import fnmatchcase
from typing import Annotated

from tidings.fetching import about
from tidings.retrievers.git.options import HistoryOptions


class CodeOptions(HistoryOptions, frozen=True):
    worktreepath: Annotated[
        str | None, about("", flags=("--worktree-path",), aliases=("worktree_path",), fetch_only=True)
    ] = None
    exec_path: Annotated[str | None, about("Where the analyser's program is, if it has one", trusted=True)] = None
    entrypoint: Annotated[str | None, about("Analyse only this folder or file")] = None
    in_paths: Annotated[
        list[str] | None,
        about("Analyse only paths with these endings, folders or patterns, in commits that touch them"),
    ] = None
    out_paths: Annotated[list[str] | None, about("Leave out paths with these endings, folders or patterns")] = None
    details: Annotated[bool, about("List each function, warning or finding")] = False
    time_limit: Annotated[float, about("Seconds that the analysis of one file may take", above=0)] = 60.0

    def selects(self, path: str) -> bool:
        top = _plain(self.entrypoint or "").strip("/")
        return (
            (top in ("", ".") or f"{path}/".startswith(f"{top}/"))
            and (not self.in_paths or _matches(path, self.in_paths))
            and not _matches(path, self.out_paths or [])
        )


def _plain(typed: str) -> str:
    return typed.strip().removeprefix("./")


def _matches(path: str, patterns: list[str]) -> bool:
    return any(
        path.endswith(pattern) or f"/{pattern.strip('/')}/" in f"/{path}" or fnmatchcase(path, pattern)
        for pattern in map(_plain, patterns)
    )
