"""What the git retriever takes, and what it keeps between polls."""

from typing import Annotated

from msgspec import Struct

from tidings.errors import UsageError
from tidings.fetching import RemoteOptions, about
from tidings.model import Checkpoint


class _ReadingOptions(RemoteOptions, kw_only=True, frozen=True):
    branches: Annotated[list[str] | None, about("Read only these branches, and no tags")] = None
    base_path: Annotated[str | None, about("Keep the mirror somewhere in this folder", fetch_only=True)] = None
    latest_items: Annotated[bool, about("Only the commits that the last fetch did not give", fetch_only=True)] = False
    no_update: Annotated[bool, about("Read the mirror as it is, offline", fetch_only=True)] = False


class HistoryOptions(_ReadingOptions, frozen=True):
    uri: Annotated[str, about("The repository's address or folder")]
    gitpath: Annotated[
        str | None,
        about("Keep the mirror in this folder", flags=("--git-path",), aliases=("git_path",), fetch_only=True),
    ] = None

    def __post_init__(self) -> None:
        for rivals in ("gitpath", "base_path", "git_log"), ("latest_items", "no_update", "recovery"):
            if len(given := [name for name in rivals if getattr(self, name, None)]) > 1:
                raise UsageError(f"the options {' and '.join(given)} exclude each other")


class GitOptions(HistoryOptions, kw_only=True, frozen=True):
    commit_page: Annotated[str | None, about("The address of a commit's web page, with {commit} for its id")] = None
    git_log: Annotated[str | None, about("Read this saved output of git log instead", fetch_only=True)] = None
    recovery: Annotated[str | None, about("Start at this commit", aliases=("recovery_commit",), fetch_only=True)] = None


class Unfinished(Struct, frozen=True):
    frontier: list[str]
    """The commits that are stored with all their ancestors."""
    moved: list[tuple[str, str]] = []
    """Refs with their former tips, whose rewritten commits may not all be withdrawn yet."""


class GitCheckpoint(Checkpoint, frozen=True):
    tips: dict[str, str]
    unfinished: Unfinished | None = None
    """How far the reading of `tips` has come, unless it is complete."""
    shallow: list[str] = []  # noqa: RUF012 - msgspec copies it
    mailmap: str | None = None
    deleted: list[str] = []  # noqa: RUF012
    """Those of the chosen branches that were there once."""
