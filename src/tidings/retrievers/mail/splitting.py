"""Finding the messages in an mbox, whether or not its writer escaped the body lines that begin with "From "."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from msgspec import Struct

from tidings.retrievers.mail.message import MAX_MESSAGE_BYTES
from tidings.retrievers.mail.mime import FIELD_NAME, USUAL_FIELD, header_end

# A line with the usual date may precede any header field. One with another time, or none, needs a field of mail.
_ENVELOPE = (
    rb"(?:(?=.{0,500}[A-Z][a-z]{2} +\d+ +\d\d?:\d\d).{0,500}+\n(?:[!-9;-~]{1,100}+:(?!//)[\s\S]|>From )"
    rb"|(?:(?=.{0,500}\d:\d\d:\d\d).{0,500}+|[^\s:]{0,500}+[ \t\r]{0,9})\n(?:%b|X-|List-))" % USUAL_FIELD
)
_LONGEST_ENVELOPE = 1024
_SEPARATOR = re.compile(rb"From (?:(?<=\nFrom )|(?<=%bFrom ))(?=%b)" % (BOM_UTF8, _ENVELOPE))
_GIT_PATCH = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")
_NOTHING = re.compile(rb"(?:%b)?\s*+" % BOM_UTF8)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_ANY_FIELD = re.compile(FIELD_NAME + b":")
_USUAL_FIELDS = re.compile(b"^" + USUAL_FIELD, re.MULTILINE)


class Piece(Struct, frozen=True):
    """One message and its place in the stream. Of one past the size limit, `raw` holds only a part."""

    raw: bytes
    start: int
    end: int
    is_last: bool

    @property
    def header(self) -> bytes:
        """All before the blank line that begins the body."""
        blank_line = _BLANK_LINE.search(self.raw, len(self.raw) - len(self.raw.lstrip()))
        return self.raw[: blank_line.start()] if blank_line else self.raw

    @property
    def ends_in_header(self) -> bool:
        return len(self.header) == self.end - self.start


def split_mbox(chunks: Iterable[bytes], offset: int = 0) -> Iterator[Piece]:
    """The messages in a stream that begins at `offset`. Text before the first "From " line is a piece too."""
    buffer = bytearray()
    start = offset  # of the current message; `offset` is that of the buffer
    for chunk in chunks:
        searched = max(len(buffer) - _LONGEST_ENVELOPE, 1)
        buffer += chunk
        taken = 0
        for found in [match.start() for match in _SEPARATOR.finditer(buffer, searched)]:
            if _is_pasted_patch(buffer, taken, found):
                continue
            if raw := _message(buffer, taken, found - len(BOM_UTF8) * buffer.endswith(BOM_UTF8, taken, found)):
                yield Piece(raw, start, offset + found, False)
            taken, start = found, offset + found
        if offset + len(buffer) - start > MAX_MESSAGE_BYTES + _LONGEST_ENVELOPE:
            taken = max(taken, len(buffer) - _LONGEST_ENVELOPE - len(BOM_UTF8))
        del buffer[:taken]
        offset += taken
    if raw := _message(buffer, 0, len(buffer)):
        yield Piece(raw, start, offset + len(buffer), True)


def single_message(chunks: Iterable[bytes]) -> Iterator[Piece]:
    """The message in a stream that holds at most one. Reading stops once it is past the size limit."""
    raw = bytearray()
    for chunk in chunks:
        raw += chunk
        if len(raw) > MAX_MESSAGE_BYTES:
            break
    if not _NOTHING.fullmatch(raw):
        yield Piece(bytes(raw), 0, len(raw), True)


def _is_pasted_patch(buffer: bytearray, start: int, found: int) -> bool:
    """`git format-patch` writes a "From " line too. It begins a message only in a series of patches."""
    if not _GIT_PATCH.match(buffer, found):
        return False
    return not _GIT_PATCH.match(buffer, start) and not _NOTHING.fullmatch(buffer, start, found)


def _message(buffer: bytearray, start: int, end: int) -> bytes:
    """Without the blank line that separates it from the next."""
    if _NOTHING.fullmatch(buffer, start, end):
        return b""
    return bytes(memoryview(buffer)[start : end - buffer.endswith(b"\n\n", start, end)])


def starts_as_mail(head: bytes) -> bool:
    """Whether these first bytes are those of an mbox or of a message."""
    head = head.removeprefix(BOM_UTF8).lstrip()
    if _SEPARATOR.match(b"\n" + head, 1):
        return True
    message = head.partition(b"\n")[2] if head.startswith(b"From ") else head
    usual = {name.lower() for name in _USUAL_FIELDS.findall(message, 0, header_end(message))}
    return len(usual) > 1 and _ANY_FIELD.match(message) is not None


def has_envelope(head: bytes) -> bool:
    return _SEPARATOR.search(head) is not None
