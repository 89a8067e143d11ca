"""Git in an empty repository that borrows another's objects. It sees no config, hook, graft or work tree."""

import hashlib
import io
import math
import os
import subprocess
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tidings.fetching.context import Context
from tidings.fetching.git.program import Damaged, git, sealed_environment

# Several readers run at once, and they gain little from larger caches.
_CONFIG = """\
[core]
    bare = true
    repositoryformatversion = 1
    deltaBaseCacheLimit = 16m
    packedGitWindowSize = 8m
    packedGitLimit = 32m
[extensions]
    objectformat = {}
"""
_CAT = "cat-file", "--batch", "--buffer"


class Blobs(NamedTuple):
    """Reads files' contents in another process, which does the stopping and timing that a `Reader` would."""

    name: str
    environment: dict[str, str]

    def contents(self, ids: Sequence[str]) -> Iterator[bytes]:
        given = "".join(f"{blob}\n" for blob in ids).encode()
        done = subprocess.run(["git", *_CAT], input=given, env=self.environment, capture_output=True, check=False)
        if done.returncode:
            raise Damaged(f"cannot read {self.name}: {done.stderr.decode(errors='replace').strip()}")
        return _contents(self.name, ids, done.stdout)


def _contents(repository: str, ids: Sequence[str], printed: bytes) -> Iterator[bytes]:
    output = io.BytesIO(printed)
    for blob in ids:
        size = output.readline().rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise Damaged(f"cannot read {repository}: {blob}")
        yield output.read(int(size))
        output.read(1)


class Reader:
    def __init__(
        self, name: str, objects: Path, object_format: str, shallow: Sequence[str], scratch: Path, context: Context
    ) -> None:
        self._name = name
        self._object_format = object_format
        self._scratch = scratch
        self._context = context
        self._environment = sealed_environment() | {"GIT_DIR": str(scratch)}
        (scratch / "refs").mkdir()
        (scratch / "objects" / "info").mkdir(parents=True)
        (scratch / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
        (scratch / "HEAD").write_text("ref: refs/heads/none\n")
        (scratch / "config").write_text(_CONFIG.format(object_format))
        if shallow:
            (scratch / "shallow").write_text("".join(f"{commit}\n" for commit in shallow))

    def __call__(self, *arguments: str, lines: Iterable[str] = (), most_bytes: float = math.inf) -> bytes:
        """Run git with these arguments, and these lines as its input."""
        given = "".join(f"{line}\n" for line in lines).encode()
        return git(
            *arguments,
            about=self._name,
            context=self._context,
            environment=self._environment,
            given=given,
            most_bytes=most_bytes,
        )

    def contents(self, ids: Sequence[str]) -> Iterator[bytes]:
        return _contents(self._name, ids, self(*_CAT, lines=ids))

    @property
    def blobs(self) -> Blobs:
        return Blobs(self._name, self._environment)

    @contextmanager
    def scratch_tree(self, entries: Iterable[tuple[str, str, str]]) -> Iterator[str]:
        """The id of a tree of (mode, name, id), sorted by name. Git's own commands would touch the borrowed objects.

        Each of a thread's trees ends with the same entry, so that no other thread has its twin to delete.
        """
        mark = ("160000", f"~{threading.get_ident()}", hashlib.new(self._object_format).hexdigest())
        body = b"".join(f"{mode} {name}\0".encode() + bytes.fromhex(target) for mode, name, target in (*entries, mark))
        content = b"tree %d\0%b" % (len(body), body)
        tree = hashlib.new(self._object_format, content).hexdigest()
        path = self._scratch / "objects" / tree[:2] / tree[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(content, 0))
        yield tree
        path.unlink()
