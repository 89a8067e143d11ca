"""Word files."""

import io
import zipfile
import zlib
from collections.abc import Iterator

from tidings.model import Json
from tidings.retrievers.documents.formats import MAX_UNPACKED_BYTES, Unreadable, paragraphs, xml
from tidings.text import one_line

_TEXTS = ("word/document.xml", "word/footnotes.xml", "word/endnotes.xml")
_PROPERTIES = "docProps/core.xml"
_MARKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": " ", "noBreakHyphen": "-"}


def read(body: bytes) -> Json:
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            # zipfile reads no more than a member declares, so this sum is a true bound.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise Unreadable(f"the DOCX unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB")
            parts = {name: archive.read(name) for name in (*_TEXTS, _PROPERTIES) if name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Unreadable(f"the DOCX is corrupt or encrypted: {error}") from None
    if _TEXTS[0] not in parts:
        raise Unreadable("it is a zip file, but no DOCX")
    text = "".join(piece for name in _TEXTS if name in parts for piece in _pieces(parts[name]))
    title = one_line(xml.parse(parts[_PROPERTIES]).findtext("{*}title") or "") if _PROPERTIES in parts else ""
    return {"content": paragraphs(text.split("\n"))} | ({"title": title} if title else {})


def _pieces(part: bytes) -> Iterator[str]:
    for element in xml.parse(part).iter("{*}t", *(f"{{*}}{name}" for name in _MARKS)):
        yield _MARKS.get(element.tag.rpartition("}")[2]) or element.text or ""
