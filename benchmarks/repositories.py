"""Looking at the repositories that a run is given, and cutting smaller inputs from them. They are never changed."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

EVERY_REF = ("--branches", "--tags")


class Window(NamedTuple):
    """A repository's latest commits, newest first, and the flags that make Tidings or Graal read only those."""

    commits: list[str]
    flags: list[str]


def git(repository: Path, *arguments: str | Path) -> list[str]:
    output = subprocess.check_output(["git", "-C", repository, *arguments])
    return output.decode(errors="replace").split("\n")[:-1]


def name_of(repository: Path) -> str:
    return repository.name.removesuffix(".git")


def latest(repository: Path, count: int) -> Window:
    """More than `count` if several share the time of the oldest."""
    lines = map(str.split, git(repository, "rev-list", "--timestamp", *EVERY_REF))
    dated = sorted(((int(time), commit) for time, commit in lines), reverse=True)
    start = dated[:count][-1][0] if count else dated[0][0] + 1
    commits = [commit for time, commit in dated if time >= start]
    return Window(commits, ["--from-date", datetime.fromtimestamp(start, UTC).isoformat()])


def beginning(repository: Path, count: int, folder: Path) -> Path:
    """A new repository with about the first so many commits."""
    tip = git(repository, "rev-list", "--topo-order", "--reverse", "HEAD")[:count][-1]
    git(
        folder,
        "init",
        "--quiet",
        "--bare",
        "--initial-branch=main",
        small := folder / f"the start of {repository.name}",
    )
    git(small, "fetch", "--quiet", "--no-tags", repository, f"{tip}:refs/heads/main")
    return small
