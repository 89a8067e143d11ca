"""Mail's charset labels, transfer encodings (RFC 2045) and encoded words (RFC 2047)."""

import binascii
import codecs
import re
from functools import lru_cache
from itertools import groupby

# Mail programs name a charset and then write its larger successor, so browsers read these labels the same way.
_SUCCESSORS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso8859-8", "mac-roman": "macroman"}
_NOT_CHARSETS = frozenset({"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"})

_WORD = re.compile(r"=\?([^?\s]*+)\?([bq])\?([^?]*+(?:\?(?!=)[^?]*+){0,9})\?=", re.IGNORECASE | re.ASCII)
_FOLD = re.compile(r"\r?\n[ \t]*")
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/]+")


def to_text(content: bytes, charset: str) -> str:
    """Bytes that the charset lacks are spelled out, as in `caf\\xe9`, so that none is lost."""
    return content.decode(_codec(charset), "backslashreplace")


@lru_cache(maxsize=256)
def _codec(charset: str) -> str:
    """Python's name for a charset. A label that names none means UTF-8, as no label does."""
    label = charset.lower().partition("*")[0].removeprefix("x-")
    try:
        name = codecs.lookup(_ALIASES.get(label, label)).name
        "".encode(name)  # refuses the codecs that are not for text, such as zlib
    except LookupError, ValueError:
        return "utf-8"
    return "utf-8" if name in _NOT_CHARSETS else _SUCCESSORS.get(name, name)


def transfer_decode(content: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        return binascii.a2b_qp(content)
    return _from_base64(content) if encoding == "base64" else content


def _from_base64(content: bytes) -> bytes:
    try:
        return binascii.a2b_base64(content + b"==")
    except binascii.Error:  # cut off after a digit that makes no byte on its own
        return binascii.a2b_base64(_NOT_BASE64.sub(b"", content)[:-1] + b"==")


def decode_words(value: str) -> str:
    """A header as its writer meant it."""
    return "".join(text for text, _ in _runs(value)) if "=?" in value else value


@lru_cache(maxsize=64)
def decode_words_spaced(value: str) -> str:
    """A header as Perceval spells it, with a space wherever the encoding changes."""
    if not _WORD.search(value):
        return value
    runs = ([text] if encoded else filter(None, _FOLD.split(text)) for text, encoded in _runs(value))
    return " ".join(line for run in runs for line in run)


def _runs(value: str) -> list[tuple[str, bool]]:
    """The stretches of a header, decoded, and whether each was encoded."""
    runs = []
    words: list[tuple[str, bytes]] = []
    position = 0
    for match in _WORD.finditer(value):
        between, position = value[position : match.start()], match.end()
        if between and not (words and between.isspace()):
            runs += [*_joined(words), (between, False)]
            words = []
        charset, encoding, digits = match[1].lower(), match[2].lower(), _FOLD.sub("", match[3]).encode(errors="replace")
        words.append((charset, _from_base64(digits) if encoding == "b" else binascii.a2b_qp(digits, header=True)))
    return [*runs, *_joined(words), (value[position:], False)]


def _joined(words: list[tuple[str, bytes]]) -> list[tuple[str, bool]]:
    """Neighbours in one charset are decoded together, since writers cut words in the middle of a character."""
    return [
        (to_text(b"".join(content for _, content in group), charset), True)
        for charset, group in groupby(words, key=lambda word: word[0])
    ]
