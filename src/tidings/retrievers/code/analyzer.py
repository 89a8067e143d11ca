"""What an analyser is. It sees one file at a time, so that each version of a file is analysed once."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import walk_tb
from typing import ClassVar
lazy from importlib.metadata import PackageNotFoundError, version

from tidings.errors import missing_extra
from tidings.model import Json

BINARY = "binary"
"""The `error` of a file that is not text."""

ANALYZER_FAILED = "the analyser failed"
"""The start of the `error` of a file on which the analyser raised an exception or died."""

_MINIFIED_BYTES = 5000
_MINIFIED_LINE_BYTES = 500  # on average


class Unfit(Exception):
    """A file cannot be analysed. The text says why."""


@dataclass(frozen=True)
class File:
    name: str
    """What the analyser's `reads_as` made of the path."""
    content: bytes
    scratch: str

    @cached_property
    def text(self) -> str:
        """Read as UTF-8, less the bytes that are not, with every kind of line ending as a line feed."""
        return self.content.decode("utf-8-sig", errors="ignore").replace("\r\n", "\n").replace("\r", "\n")

    def refuse_minified(self) -> None:
        if len(self.content) > max(_MINIFIED_BYTES, _MINIFIED_LINE_BYTES * (self.text.count("\n") + 1)):
            raise Unfit("minified")

    @contextmanager
    def saved(self) -> Iterator[Path]:
        """For tools that want a path: the file, under a harmless name, alone in a scratch folder."""
        with TemporaryDirectory(dir=self.scratch) as folder:
            # No tool takes it for its settings, since theirs begin with a dot, or for a flag.
            path = Path(folder, re.sub(r"^[.-]|^$|[^\w.+-]", "_", self.name[-100:], flags=re.ASCII))
            path.write_bytes(self.content)
            yield path


@dataclass(frozen=True)
class Tree:
    """A commit's results by path. That of a file which could not be analysed has an `error`."""

    results: Mapping[str, Json]
    changed: Collection[str]
    listed: Mapping[str, Json]
    """The results to spell out file by file: all of them, or for the store only those that it does not have."""


def sound(results: Mapping[str, Json]) -> dict[str, Json]:
    return {path: result for path, result in results.items() if "error" not in result}


@dataclass(frozen=True)
class Analyzer:
    """A subclass needs a `category` and `analyze`, and must be importable, since it runs in other processes."""

    category: ClassVar[str]
    version: ClassVar[str] = "1"
    """Change it when results change, so that those in the cache are no longer used."""
    tools: ClassVar[tuple[str, ...]] = ()
    """The distributions that it uses, whose versions count as its own."""
    extra: ClassVar[str] = "code"
    whole_tree: ClassVar[bool] = False
    """Whether an item describes all of a commit's files, or only those that it changed."""
    piece_bytes: ClassVar[int] = 400_000
    """How much source is worth one errand of a process."""
    memory: ClassVar[int] = 1 << 30

    details: bool = False
    exec_path: str | None = None

    def analyze(self, file: File) -> Json:
        """The result for a text file. An exception marks that file, and costs no other."""
        raise NotImplementedError

    def load(self) -> None:
        """Import the tool ahead of the first file, if that takes long."""

    def accepts(self, path: str) -> bool:
        return True

    def reads_as(self, path: str) -> str:
        """A name that keeps all of the path that matters to `analyze`: by default, the extension."""
        stem, dot, extension = path.rpartition("/")[2].rpartition(".")
        return f"file.{extension}" if stem else dot + extension

    def entry(self, path: str, result: Json | None) -> Json:
        """How a file appears in a list. One that the commit deleted has no result."""
        return {"file_path": path, **(result or {})}

    def summarize(self, tree: Tree) -> object:
        """The `analysis` of a whole tree."""
        return [self.entry(path, result) | {"in_commit": path in tree.changed} for path, result in tree.listed.items()]

    def analyze_all(self, files: Sequence[File]) -> list[Json]:
        """A tool that is slow to start can take several files at once here."""
        return [self._guarded(file) for file in files]

    def edition(self) -> str:
        """Everything but the file that results depend on. It fails if a tool is missing."""
        with suppress(PackageNotFoundError):
            tools = [f"{tool} {version(tool)}" for tool in self.tools]
            return " ".join([self.category, self.version, *tools, *["details"] * self.details])
        raise missing_extra(self.extra, f"The category {self.category}")

    def _guarded(self, file: File) -> Json:
        try:
            return self.analyze(file)
        except ImportError, MemoryError, OSError:  # which say nothing of the file
            raise
        except Unfit as error:
            return {"error": str(error)}
        except SyntaxError as error:
            return {"error": f"unparsable: {error.msg}" + (f", at line {error.lineno}" if error.lineno else "")}
        except Exception as error:
            if any(frame.f_code.co_name == "<module>" for frame, _ in walk_tb(error.__traceback__)):
                raise ImportError(f"{self.category} cannot load its tool: {error}") from error
            return {"error": f"{ANALYZER_FAILED}: {type(error).__name__}: {error}"[:300]}
