"""People in files: .mailmap, CSV and SortingHat's JSON."""

import codecs
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from tidings.errors import UsageError
from tidings.people.declarations import Declaration
from tidings.people.directory import Person
from tidings.people.files import mailmap, sortinghat, table

MAX_BYTES = 256 << 20
MAX_BYTES_OF_LINES = 32 << 20  # a line says in a tenth of the room what SortingHat's JSON says

_FORMATS = {"mailmap": mailmap, "csv": table, "sortinghat": sortinghat}
_BY_SUFFIX = {"mailmap": "mailmap", "csv": "csv", "tsv": "csv", "json": "sortinghat"}


def format_named_by(name: str) -> str | None:
    return _BY_SUFFIX.get(PurePath(name).name.rpartition(".")[2].lower())


def read(content: bytes, name: str, form: str | None = None, encoding: str | None = None) -> list[Declaration]:
    """All that a file declares, or an error that names the first thing wrong with it."""
    try:
        if len(content) > MAX_BYTES:
            raise UsageError(f"a file of people can have {MAX_BYTES >> 20} MB at most")
        text = _text(content, encoding)
        form = form or format_named_by(name) or _format_of(text)
        if form != "sortinghat" and len(content) > MAX_BYTES_OF_LINES:
            raise UsageError(f"it has more than {MAX_BYTES_OF_LINES >> 20} MB; import it in parts")
        declared: list[Declaration] = _FORMATS[form].read(text)
        if not declared:
            raise UsageError("it names nobody")
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    return declared


def write(people: Iterable[Person], form: str) -> str:
    text: str = _FORMATS[form].write(people)
    return text


def _text(content: bytes, encoding: str | None) -> str:
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise UsageError("it is a workbook; save the sheet as CSV UTF-8")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode(encoding or ("utf-16" if is_wide else "utf-8")).removeprefix("\ufeff")
    except LookupError:
        raise UsageError(f"there is no encoding {encoding!r}") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise UsageError(
            f"line {line} is not in {encoding or 'UTF-8'}; save it as UTF-8, or name its own: --encoding cp1252"
        ) from None
    if "\0" in text:
        raise UsageError("it is not text in UTF-8; save it so, or name its encoding, as in --encoding utf-16-le")
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


def _format_of(text: str) -> str:
    return "sortinghat" if text.lstrip().startswith("{") else "csv" if table.header_of(text) else "mailmap"
