"""How values become columns: compressed bodies, ids from content, and text that every database can index."""

from compression import zstd
from hashlib import blake2b

import msgspec

from tidings.text import to_json, well_formed

_LONGEST_INDEXED = 600  # characters; PostgreSQL indexes about 2,700 bytes


def pack(value: object) -> bytes:
    return zstd.compress(msgspec.msgpack.encode(value))


def unpack[T](body: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(zstd.decompress(body), type=kind)


def digest(value: object) -> bytes:
    return blake2b(to_json(value), digest_size=16).digest()


def content_id(value: object) -> int:
    """A key that needs no look-up, and is the same in every store."""
    return int.from_bytes(digest(value)[:8]) >> 1


def indexable(text: str) -> str:
    """The text itself if it is ordinary. Otherwise a start of it, made unique."""
    if len(text) <= _LONGEST_INDEXED and text.isprintable():
        return text
    plain: str = well_formed(text).replace("\0", "\N{REPLACEMENT CHARACTER}")
    return plain if len(plain) <= _LONGEST_INDEXED else f"{plain[:_LONGEST_INDEXED]}#{digest(text).hex()}"
