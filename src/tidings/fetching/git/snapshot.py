"""A repository at one moment, read so that only its objects decide the result."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tidings.fetching.context import Context
from tidings.fetching.git.program import git, sealed_environment
from tidings.fetching.git.reader import Reader
from tidings.folders import scratch_folder

BRANCHES = "refs/heads/"
TAGS = "refs/tags/"


@dataclass(frozen=True)
class Refs:
    """Branches and tags by full name, sorted. A tag is followed to what it points at."""

    tips: dict[str, str] = field(default_factory=dict)
    default: str | None = None
    """The branch that HEAD names."""

    @property
    def object_format(self) -> str:
        return "sha256" if any(len(tip) == 64 for tip in self.tips.values()) else "sha1"

    @classmethod
    def parse(cls, listing: bytes) -> Refs:
        """From the output of `ls-remote --symref`, or of `show-ref --head --dereference` after such a line."""
        tips, default = {}, None
        for line in listing.splitlines():
            target, _, name = line.decode(errors="backslashreplace").replace("\t", " ").rpartition(" ")
            if not target.startswith("ref: "):
                tips[name.removesuffix("^{}")] = target
            elif name == "HEAD":
                default = target.removeprefix("ref: ")
        wanted = {name: tips[name] for name in sorted(tips) if name.startswith((BRANCHES, TAGS))}
        if "HEAD" in tips and not any(name.startswith(BRANCHES) for name in wanted):
            return cls(wanted | {"HEAD": tips["HEAD"]}, "HEAD")  # a checkout of one commit, as CI makes
        return cls(wanted, default if default in wanted else None)


@dataclass(frozen=True)
class Snapshot:
    name: str
    folder: Path
    """The git directory that holds the objects."""
    refs: Refs
    context: Context

    @classmethod
    def take(cls, name: str, git_dir: Path, context: Context) -> Snapshot:
        """Naming the directory outright skips git's search for it, and with that its refusal of other users'."""

        def ask(*arguments: str) -> bytes:
            command = ("--git-dir", str(git_dir), *arguments)
            environment = sealed_environment() | {"GIT_REF_PARANOIA": "0"}  # a dangling ref costs no other
            return git(*command, about=name, context=context, environment=environment, fine=(0, 1))

        listing = ask("show-ref", "--head", "--dereference")
        head = ask("symbolic-ref", "--quiet", "HEAD").strip()
        common = Path(os.fsdecode(ask("rev-parse", "--git-common-dir").removesuffix(b"\n")))
        return cls(name, common.absolute(), Refs.parse(b"ref: %b HEAD\n%b" % (head, listing)), context)

    def shallow_commits(self) -> list[str]:
        """The commits whose parents a shallow clone lacks."""
        path = self.folder / "shallow"
        return sorted(path.read_text().split()) if path.exists() else []

    def is_partial(self) -> bool:
        """Whether it was cloned with a filter, and so may lack the contents of files."""
        return any((self.folder / "objects" / "pack").glob("*.promisor"))

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        objects, shallow = self.folder / "objects", self.shallow_commits()
        with scratch_folder() as scratch:
            yield Reader(self.name, objects, self.refs.object_format, shallow, scratch, self.context)

    def origin_url(self) -> str | None:
        """Where it was cloned from."""
        question = ("config", "--file", str(self.folder / "config"), "--get", "remote.origin.url")
        answer = git(*question, about=self.name, context=self.context, environment=sealed_environment(), fine=(0, 1))
        return answer.decode(errors="replace").strip() or None
