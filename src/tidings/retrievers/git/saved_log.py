"""Commits from a file, as `git log --raw --numstat --pretty=fuller --decorate=full --parents` wrote them."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from tidings.errors import SourceError
from tidings.model import Json
from tidings.retrievers.git.commits import Commit
from tidings.retrievers.git.files import by_name

_START = re.compile(r"commit ([0-9a-f]{40,64})((?: [0-9a-f]{40,64})*)(?: \(from [0-9a-f]+\))?(?: \((.*)\))?")
_HEADER = re.compile(r"(Merge|Author|AuthorDate|Commit|CommitDate): *(.*)")
_COUNTS = re.compile(r"(\d+|-)\t(\d+|-)\t(.+)")
_MOVE = re.compile(r"(?:(.*)\{(.*) => (.*)\}(.*))|(.*) => (.*)")


def read_saved_log(path: Path) -> Iterator[Json]:
    lines: list[str] = []
    with path.open(encoding="utf-8-sig", errors="backslashreplace", newline="\n") as file:
        for line in (each.rstrip("\r\n") for each in file):
            if lines and _START.fullmatch(line):
                yield _commit(path, lines)
                lines = []
            if lines or line:
                lines.append(line)
    if lines:
        yield _commit(path, lines)


def _commit(path: Path, lines: list[str]) -> Json:
    start = _START.fullmatch(lines[0])
    headers = {match[1]: match[2] for line in lines if (match := _HEADER.fullmatch(line))}
    if not start or not {"Author", "AuthorDate", "Commit", "CommitDate"} <= headers.keys():
        raise SourceError(f"{path} is not the output of git log --pretty=fuller, at: {lines[0][:60]}")
    notes = next((number for number, line in enumerate(lines) if line.startswith("Notes")), len(lines))
    commit = Commit(
        id=start[1],
        parents=start[2],
        short_parents=headers.get("Merge", ""),
        author_name="",
        author_email="",
        author=headers["Author"],
        author_date=headers["AuthorDate"],
        committer=headers["Commit"],
        commit_date=headers["CommitDate"],
        message="\n".join(line[4:] for line in lines[:notes] if line.startswith("    ") or not line),
        files=_files(lines),
    )
    return commit.data(start[3].split(", ") if start[3] else [])


def _files(lines: list[str]) -> list[Json]:
    files: dict[str, Json] = {}
    for line in lines:
        if line.startswith(":"):
            described, *paths = line.lstrip(":").split("\t")
            *fields, action = described.split(" ")
            modes, indexes = fields[: len(fields) // 2], fields[len(fields) // 2 :]
            named = dict(zip(("file", "newfile"), map(_unquoted, paths), strict=False))
            files[_unquoted(paths[-1])] = {"modes": modes, "indexes": indexes, "action": action, **named}
    for counts in filter(None, map(_COUNTS.fullmatch, lines)):
        paths = [_unquoted(counts[3])] if _unquoted(counts[3]) in files else _old_and_new(counts[3])
        named = dict(zip(("file", "newfile"), paths, strict=False))
        files.setdefault(paths[-1], named).update(added=counts[1], removed=counts[2])
    return sorted(files.values(), key=by_name)


def _old_and_new(written: str) -> list[str]:
    """From `old => new` or `dir/{old => new}/file`. Any other text is one path."""
    move = _MOVE.fullmatch(written)
    if not move:
        return [_unquoted(written)]
    if move[5] is not None:
        return [_unquoted(move[5]), _unquoted(move[6])]
    return [f"{move[1]}{middle}{move[4]}".replace("//", "/") for middle in (move[2], move[3])]


def _unquoted(path: str) -> str:
    if not (path.startswith('"') and path.endswith('"')):
        return path
    return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="backslashreplace")
