"""The text of a file, one paragraph to a line so that diffs read well."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tidings.errors import SourceError
from tidings.model import Json
lazy from tidings.retrievers.documents.formats import docx, html, pdf, xml

MAX_UNPACKED_BYTES = 256 << 20


class Unreadable(SourceError):
    """What came is not a whole document of its format."""


class Reading(NamedTuple):
    """How a file is to be read. `charset` is what the server said."""

    format: str
    select: str | None = None
    ignore: str | None = None
    charset: str | None = None


def read(body: bytes, reading: Reading) -> Json:
    """`content`, and whatever else the format tells: `title`, `published`, `pages`, `votes`."""
    if not body.strip():
        raise Unreadable("it is empty")
    if reading.format in html.EXTENSIONS:
        return html.read(body, reading)
    if html.is_page(body):
        raise Unreadable(f"it is a web page ({html.headline(body)!r}), not {reading.format.upper()}")
    if reading.format == "pdf":
        return pdf.read(body)
    if reading.format in ("xml", "docx"):
        return xml.read(body) if reading.format == "xml" else docx.read(body)
    with suppress(UnicodeDecodeError, LookupError):
        if "\0" not in (text := body.decode(reading.charset or "utf-8-sig")):
            return {"content": paragraphs(text.splitlines())}
    return {"content": ""}


def paragraphs(lines: Iterable[str]) -> str:
    """The lines that hold something, with single spaces, so that a change of layout is no change of text."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
