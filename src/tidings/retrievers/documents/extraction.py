"""From a file's bytes to its fields, in a process that a bad file or a bad rule cannot take the poll down with."""

import os
from collections.abc import Callable
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import msgspec

from tidings.errors import PROGRAMMING_ERRORS, TidingsError, missing_extra
from tidings.fetching import Context, processes
from tidings.folders import scratch_folder
from tidings.model import Json
from tidings.retrievers.documents import formats, impostors
from tidings.retrievers.documents.formats import Reading, Unreadable, html
from tidings.retrievers.documents.rule import Rule, extension
from tidings.retrievers.documents.rules import Entry
from tidings.text import to_json

MAX_SECONDS = 120
MAX_MEMORY = 2 << 30

_already_read: dict[Path, Json] = {}  # spares a rule that calls `super().extract_data` a second reading


class ExtractionError(Unreadable):
    """A format's reader or a rule's `extract_data` failed unexpectedly, which may be a bug and not the file's fault."""

    def __init__(self, message: str, is_bug: bool = False) -> None:
        super().__init__(message)
        self.is_bug = is_bug


class Extracted(NamedTuple):
    """What Tidings reads in any file of the format, and what the rule adds."""

    standard: Json
    own: Json

    @property
    def text(self) -> str:
        return str((self.standard | self.own)["content"])


class _Job(NamedTuple):
    body: bytes
    reading: Reading
    rule: Callable[[], type[Rule]] | None
    environment: dict[str, str]
    folder: Path


def require_libraries() -> None:
    if not all(map(find_spec, ("lxml", "protego", "pypdfium2"))):
        raise missing_extra("documents", "reading documents")


def extract(entry: Entry, body: bytes, charset: str | None, context: Context) -> Extracted:
    rule = entry.rule
    has_own = getattr(rule.extract_data, "__func__", None) is not Rule.__dict__["extract_data"].__func__
    reload = entry.reload if has_own else None
    job = _Job(
        body, _reading(rule, charset), reload, dict(os.environ) if reload else {}, Path.cwd() if reload else Path()
    )
    (result,) = processes.in_order(_work, [job], context, seconds=MAX_SECONDS, memory=MAX_MEMORY)
    if isinstance(result, processes.Failure):
        raise (ExtractionError if result.kind == "error" else Unreadable)(f"it could not be read: {result.reason}")
    if isinstance(result, Unreadable):
        raise result
    if has_own and not reload:  # a rule that was written in a script or a notebook exists only here
        return Extracted(result.standard, _own_fields(rule, body, result.standard))
    return result


def standard_fields(rule: type[Rule], path: Path) -> Json:
    return dict(_already_read.get(path) or formats.read(path.read_bytes(), _reading(rule, None)))


def _reading(rule: type[Rule], charset: str | None) -> Reading:
    return Reading(extension(rule), rule.select, rule.ignore, charset)


def _work(job: _Job) -> Extracted | Unreadable:
    try:
        standard = formats.read(job.body, job.reading)
        if job.reading.format in html.EXTENSIONS:
            if impostors.is_error_page(standard.get("title", ""), standard["content"]):
                return Unreadable(f"it is an error page ({html.headline(job.body)!r})")
            if impostors.is_cut_short(job.body):
                return Unreadable("the page is cut short")
        return Extracted(standard, _as_at_home(job, job.rule, standard) if job.rule else {})
    except TidingsError as error:
        return error if isinstance(error, Unreadable) else Unreadable(str(error))


def _as_at_home(job: _Job, load: Callable[[], type[Rule]], standard: Json) -> Json:
    """A rule sees the same environment and folder as when its file was first run. The next piece of work does not."""
    before = dict(os.environ)
    os.environ.update(job.environment)
    try:
        with chdir(job.folder):
            return _own_fields(load(), job.body, standard)
    finally:
        os.environ.clear()
        os.environ.update(before)


def _own_fields(rule: type[Rule], body: bytes, standard: Json) -> Json:
    with scratch_folder() as folder:
        path = folder / f"{rule.name}.{extension(rule)}"
        path.write_bytes(body)
        _already_read[path] = standard
        try:
            fields: object = rule.extract_data(path)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            message = f"{rule.name}.extract_data raised {type(error).__name__}: {error}"
            raise ExtractionError(message, isinstance(error, PROGRAMMING_ERRORS)) from None
        finally:
            del _already_read[path]
    if not isinstance(fields, dict):
        raise ExtractionError(
            f"{rule.name}.extract_data returned a {type(fields).__name__}; it must return a dictionary"
        )
    if not isinstance(fields.get("content"), str | None):
        raise ExtractionError(
            f"{rule.name}.extract_data returned a {type(fields['content']).__name__} as content, not text"
        )
    try:
        plain: Json = msgspec.json.decode(to_json(msgspec.to_builtins(fields, str_keys=True, enc_hook=_plain)))
    except (TypeError, RecursionError) as error:
        raise ExtractionError(f"{rule.name}.extract_data returned what JSON cannot hold: {error}") from None
    return {name: value for name, value in plain.items() if name != "content" or value is not None}


def _plain(value: object) -> str:
    if isinstance(value, str | os.PathLike):  # parsers have their own kinds of string
        return "".join(os.fspath(value))
    raise TypeError(f"a {type(value).__name__}")
