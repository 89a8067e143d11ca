"""What the other processes do with a piece of work: read its blobs, and give them to the analyser."""

from tidings.errors import SourceError, explain
from tidings.fetching.git import Blobs, Damaged
from tidings.model import Json
from tidings.retrievers.code.analyzer import BINARY, Analyzer, File

_SNIFFED_BYTES = 8000  # as git does

Piece = list[tuple[str, str]]
"""Blobs, and the names to read them by."""


def attempt(analyzer: Analyzer, blobs: Blobs, scratch: str, piece: Piece) -> list[Json] | SourceError:
    """A full disk or a damaged repository must fail the poll, and not be remembered as some file's fault."""
    try:
        return _analyze(analyzer, blobs, scratch, piece)
    except OSError as error:
        return SourceError(f"cannot analyse: {explain(error)}")
    except Damaged as error:
        return error


def _analyze(analyzer: Analyzer, blobs: Blobs, scratch: str, piece: Piece) -> list[Json]:
    contents = blobs.contents([blob for blob, _ in piece])
    files = [File(name, content, scratch) for (_, name), content in zip(piece, contents, strict=True)]
    is_text = [b"\0" not in file.content[:_SNIFFED_BYTES] for file in files]
    results = iter(analyzer.analyze_all([file for file, wanted in zip(files, is_text, strict=True) if wanted]))
    return [
        next(results) | _caveat(file) if wanted else {"error": BINARY}
        for file, wanted in zip(files, is_text, strict=True)
    ]


def _caveat(file: File) -> Json:
    try:
        file.content.decode()
    except UnicodeDecodeError:
        return {"warning": "not UTF-8"}
    return {}
