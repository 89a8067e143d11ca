"""The structure of a message: its header fields and its tree of parts.

The `email` package feeds every line of a message through Python code, which is slow. Here each step is one
search over the whole message.
"""

import re
import sys
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from tidings.errors import TooLarge
from tidings.retrievers.mail.decoding import to_text, transfer_decode

MAX_HEADER_BYTES = 1 << 20
MAX_DEPTH = 50
MAX_PARTS = 10_000

FIELD_NAME = rb"[!-9;-~]++"
USUAL_FIELD = rb"(?i:From|To|Date|Subject|Message-ID|Received|Return-Path|Delivered-To|MIME-Version|Content-Type):"

# A stray line begins the body, unless the usual fields go on after it: then it is a fold that lost its indent.
_HEADER = re.compile(
    rb"(?:(?:%b:|[ \t]).*+\n?|[^\r\n].*+\n(?=(?:[^\r\n].*+\n){0,20}?%b))*+" % (FIELD_NAME, USUAL_FIELD)
)
_FIELD_START = re.compile(rf"\n({FIELD_NAME.decode()}) *+:[ \t]*")
_MEDIA_TYPE = re.compile(r'\s*"?([\w.+-]+)\s*/\s*([\w.+-]+)', re.ASCII)
_CHARSET = re.compile(r"""charset(?:\s*=\s*["']?|\*=[\w-]*'[\w-]*')([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_BOUNDARY = re.compile(r"""boundary(?:\*="?[\w.-]*'[\w-]*'|\s*=\s*(")?)((?(1)[^"]|[^;"\n])*)""", re.IGNORECASE)
_DELIMITER_END = re.compile(rb"(--)?[ \t]*+(?:\r?\n|\r?\Z)")
_ADDRESS_LISTS = ("to", "cc")


class Part:
    """A message or one of its parts. `fields` is keyed by lower-case name, and `names` has their spellings.

    It only points into `raw`, so that an attachment is never copied.
    """

    __slots__ = ("_end", "_raw", "_start", "fields", "names")

    def __init__(self, raw: bytes, start: int = 0, end: int = sys.maxsize) -> None:
        stop = header_end(raw, start, end)
        self._raw, self._end = raw, end
        self._start = stop + (1 if raw.startswith(b"\n", stop) else 2 * raw.startswith(b"\r\n", stop))
        # Byte for byte, until the charset is known.
        header = "\n" + raw[start:stop].decode("latin-1").removesuffix("\n")
        found = _FIELD_START.split(header)
        names, values = found[1::2], found[2::2]
        if "\r" in header:
            values = [value.rstrip("\r") for value in values]
        keys = list(map(str.lower, names))
        self.names = dict(zip(keys, names, strict=False))
        self.fields: dict[str, str] = dict(zip(keys, values, strict=False))
        if len(self.fields) < len(keys):
            for key in _ADDRESS_LISTS:
                if keys.count(key) > 1:
                    self.fields[key] = ", ".join(value for each, value in zip(keys, values, strict=True) if each == key)
        if not header.isascii():
            charset = self.charset
            for key, value in self.fields.items():
                if not value.isascii():
                    self.fields[key] = to_text(value.encode("latin-1"), charset)

    @property
    def body(self) -> bytes:
        return self._raw[self._start : self._end]

    @property
    def charset(self) -> str:
        match = _CHARSET.search(self.fields.get("content-type", ""))
        return match[1] if match else ""

    @property
    def encoding(self) -> str:
        return self.fields.get("content-transfer-encoding", "").partition("(")[0].strip(' \t\r\n";').lower()

    def media_type(self, default: tuple[str, str]) -> tuple[str, str]:
        match = _MEDIA_TYPE.match(self.fields.get("content-type", ""))
        return (match[1].lower(), match[2].lower()) if match else default

    def content(self) -> bytes:
        return transfer_decode(self.body, self.encoding)

    def sections(self) -> Iterator[Part]:
        """What stands between the boundaries of a multipart. The closing one may be missing."""
        match = _BOUNDARY.search(self.fields["content-type"])
        if not match:
            return
        delimiter = b"\n--" + match[2].rstrip().encode(errors="replace")
        raw, end = self._raw, min(self._end, len(self._raw))
        start, position = None, self._start - 1
        while (found := raw.find(delimiter, position, end)) >= 0:
            position = found + len(delimiter)
            if line := _DELIMITER_END.match(raw, position, end):
                if start is not None and start <= found:
                    yield Part(raw, start, found - raw.endswith(b"\r", start, found))
                if line[1]:
                    return
                start = line.end()
        if start is not None:
            end -= raw.endswith(b"\n", start, end)
            yield Part(raw, start, end - raw.endswith(b"\r", start, end))


class Text(Struct):
    subtype: str
    text: str
    is_alternative: bool


def header_end(raw: bytes, start: int = 0, end: int = sys.maxsize) -> int:
    limit = start + MAX_HEADER_BYTES
    match = _HEADER.match(raw, start, end if end <= limit else limit + 1)
    assert match  # it can match nothing
    if match.end() > limit:
        raise TooLarge(f"its header is larger than {MAX_HEADER_BYTES >> 20} MB")
    return match.end()


def texts(message: Part) -> list[Text]:
    """The readable parts in order, with those of attached and forwarded mail."""
    found = []
    room = MAX_PARTS
    pending = [(message, 0, "", False)]
    while pending:
        part, depth, parent, is_alternative = pending.pop()
        kind, subtype = part.media_type(("message", "rfc822") if parent == "digest" else ("text", "plain"))
        if kind == "message" and not subtype.endswith("delivery-status"):
            inner = [Part(part.content())]
        else:
            inner = list(islice(part.sections(), room + 1)) if kind == "multipart" else []
        if inner:
            room -= len(inner)
            if room < 0:
                raise TooLarge(f"it has more than {MAX_PARTS:,} parts")
            if depth == MAX_DEPTH:
                raise TooLarge(f"its parts are nested more than {MAX_DEPTH} deep")
            is_alternative |= subtype == "alternative"
            pending += [(each, depth + 1, subtype, is_alternative) for each in reversed(inner)]
        # Archives strip the boundaries but keep the type, and old mail has text under types like application/pgp.
        elif kind == "text" or (depth == 0 and part.encoding != "base64"):
            found.append(Text(subtype, to_text(part.content(), part.charset), is_alternative))
    return found
