"""The bytes of one message, as Perceval's `data`."""

import hashlib
import re
import zlib
from codecs import BOM_UTF8

from msgspec import Struct

from tidings.errors import TooLarge
from tidings.model import Json, SetAside
from tidings.retrievers.dates import parse_date
from tidings.retrievers.mail.decoding import decode_words_spaced, to_text
from tidings.retrievers.mail.mime import Part, Text, texts

MAX_MESSAGE_BYTES = 128 << 20
MADE_UP_HOST = "tidings.invalid"

_ENVELOPE = re.compile(rb"(?:%b)?\s*(?:From (?!\s*:)(.*)\n?)?" % BOM_UTF8)
_MESSAGE_ID = re.compile(r"<[^<>]+>")
_SPELLINGS = {"message-id": "Message-ID", "date": "Date"}
_SHOWN = ("subject", "from", "to", "cc")


class Mail(Struct, frozen=True):
    """`key` is the same for every copy of a mail, and differs between mails that share a Message-ID."""

    data: Json
    hints: Json
    key: str
    time: float | None
    id: str
    ancestor: str | None
    """The earliest mail that it is known to follow."""
    has_header: bool


def parse_mail(raw: bytes) -> Mail:
    """Read a message, with or without an mbox's "From " line. Only one past a limit fails, with `TooLarge`."""
    _check_size(len(raw))
    start = _ENVELOPE.match(raw)
    assert start  # it can match nothing
    envelope = None if start[1] is None else to_text(start[1], "utf-8")
    message = Part(raw, start.end())
    fields, parts = message.fields, texts(message)

    names = message.names | _SPELLINGS
    data: Json = {names[name]: value or None for name, value in fields.items()}
    hints: Json = {}
    for name, value in fields.items():
        if "=?" in value:
            data[names[name]] = decode_words_spaced(value)
            if name in _SHOWN:  # once decoded, a comma in a name looks like one between addresses
                hints.setdefault("encoded", {})[name] = value
    data["unixfrom"] = envelope
    data["body"] = body = _by_subtype(parts)
    if "html" in body and _is_written_in_html(parts):
        hints["html"] = True

    time = mail_time(data.get("Date"), fields.get("received"), envelope)
    own_id = _own_id(fields.get("message-id", ""))
    digest = _digest(message, own_id, time)
    if not own_id:
        own_id = data["Message-ID"] = f"<{digest[:32]}@{MADE_UP_HOST}>"
    ancestor = _first_id(fields.get("references", "")) or _first_id(fields.get("in-reply-to", ""))
    return Mail(data, hints, mail_key(own_id, digest), time, own_id, ancestor, bool(fields))


def read_mail(raw: bytes, where: str, size: int = 0) -> Mail | SetAside:
    """A message, or why it is none. `size` is its whole length, if `raw` holds only a part."""
    try:
        _check_size(size)
        mail = parse_mail(raw)
    except TooLarge as error:
        return SetAside(where, str(error))
    if mail.has_header:
        return mail
    has_old_line_ends = b"\r" in raw and b"\n" not in raw.rstrip()
    cause = "its lines end in a lone CR; save it with LF or CRLF" if has_old_line_ends else "it has no mail header"
    return SetAside(where, cause)


def _check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise TooLarge(f"it is larger than {MAX_MESSAGE_BYTES >> 20} MB")


def _first_id(value: str) -> str | None:
    match = _MESSAGE_ID.search(value)
    return "".join(match[0].split()) if match else None


def _own_id(value: str) -> str | None:
    """In brackets, as replies name it."""
    return _first_id(value) or (f"<{bare}>" if (bare := value.strip(" \t\r\n<>")) else None)


def key_prefix(message_id: str) -> str:
    """How the keys of the mails with this id begin, so that a reply can find the one that it names."""
    return hashlib.sha256(message_id.encode(errors="replace")).hexdigest()[:16]


def mail_key(message_id: str, digest: str) -> str:
    return key_prefix(message_id) + digest[:16]


def _digest(message: Part, own_id: str | None, time: float | None) -> str:
    """Of what the author wrote, without what servers add, and what folding, line ends and escaped "From " change.

    A checksum does for the body, since it only has to tell apart mails that agree in all else.
    """
    field = message.fields.get
    when = field("date") or ("" if own_id else time)  # nothing else tells one night's report from the next
    body = message.body.translate(None, b" \t\r\n>")
    written = f"{field('from', '')}\0{when}\0{field('subject', '')}\0{len(body)}\0{zlib.crc32(body)}"
    return hashlib.sha256("".join(written.split()).encode(errors="replace")).hexdigest()


def _by_subtype(parts: list[Text]) -> dict[str, str]:
    grouped: dict[str, list[str]] = {}
    for part in parts:
        grouped.setdefault(part.subtype, []).append(part.text)
    return {subtype: "\n".join(group) for subtype, group in grouped.items()}


def _is_written_in_html(parts: list[Text]) -> bool:
    """Whether the message itself is HTML only, so that any plain text is a list's footer or an attachment."""
    written = [part for part in parts if part.text and not part.text.isspace()]
    if not written or written[0].subtype != "html":
        return False
    return not (written[0].is_alternative and any(part.is_alternative and part.subtype == "plain" for part in written))


def mail_time(date: str | None, received: str | None, envelope: str | None) -> float | None:
    """When a mail was written, or failing that, when a server first took it or it was delivered."""
    if date and (time := parse_date(date)) is not None:
        return time
    for text in (received and received.rpartition(";")[2], envelope and envelope.partition(" ")[2]):
        if text and (time := parse_date(text)) is not None:
            return time
    return None
