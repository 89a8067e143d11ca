"""Repositories on this machine. They are read in place and never written to."""

from pathlib import Path

from tidings.errors import NotFound
from tidings.fetching.context import Context
from tidings.fetching.git.snapshot import Snapshot


def _git_dir(path: Path) -> Path | None:
    if (path / ".git").exists():
        return path / ".git"
    return path if (path / "HEAD").is_file() and (path / "objects").is_dir() else None


def is_repository(path: Path) -> bool:
    return _git_dir(path) is not None


def open_local(path: Path, context: Context) -> Snapshot:
    git_dir = _git_dir(path)
    if git_dir is not None:
        return Snapshot.take(str(path), git_dir, context)
    if not path.exists():
        raise NotFound(f"{path} does not exist")
    top = next((parent for parent in path.absolute().parents if is_repository(parent)), None)
    raise NotFound(f"{path} is not a git repository" + (f"; it lies inside {top}, which is" if top else ""))
