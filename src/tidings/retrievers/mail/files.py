"""Reading a file of mail, whatever it is packed in."""

import os
import pkgutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from lzma import LZMAError
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from tidings.errors import TooLarge

MAX_PACKING_RATIO = 500
ALWAYS_UNPACKED_BYTES = 512 << 20

# zipfile raises RuntimeError for a member that is encrypted or packed in a way it lacks, and ValueError for a bad name.
READ_ERRORS = (OSError, EOFError, zlib.error, LZMAError, BadZipFile, RuntimeError, ValueError, TooLarge)

_UNPACKERS = {b"\x1f\x8b": "gzip:open", b"BZh": "bz2:open", b"\xfd7zXZ\0": "lzma:open"}
_ZIP = (b"PK\3\4", b"PK\5\6")
_CHUNK_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 14


@dataclass(frozen=True)
class MailFile:
    """A file or a member of a zip."""

    name: str
    size: int
    modified: float
    open: Callable[[], Any]
    sample: Callable[[int], str]
    """Changes if what were its first so many bytes are rewritten."""
    position: Callable[[], int]
    """How far the file on disk has been read."""

    def chunks(self, offset: int = 0) -> Iterator[bytes]:
        with self.open() as stream:
            yield from unpacked(stream, self.size, offset)


def unpacked(stream: BufferedReader, size: int, offset: int = 0) -> Iterator[bytes]:
    """The content of `size` packed or plain bytes, from `offset` on. Damage raises only after all that precedes it."""
    stream.seek(0)
    start = stream.peek(8)
    unpacker = next((name for magic, name in _UNPACKERS.items() if start.startswith(magic)), None)
    with pkgutil.resolve_name(unpacker)(stream) if unpacker else nullcontext(stream) as content:
        content.seek(offset)
        while chunk := content.read1(_CHUNK_BYTES):
            offset += len(chunk)
            _check_unpacked_size(offset, size)
            yield chunk


def mail_files(path: Path) -> Iterator[MailFile]:
    """The file, or each member if it is a zip. They can be read until the next is asked for."""
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        if not stream.peek(4).startswith(_ZIP):
            sample = partial(_sample, stream.fileno())
            yield MailFile(
                str(path), status.st_size, status.st_mtime, partial(nullcontext, stream), sample, stream.tell
            )
            return
        with ZipFile(stream) as archive:
            _check_unpacked_size(sum(member.file_size for member in archive.infolist()), status.st_size)
            for member in archive.infolist():
                if not member.is_dir() and not member.filename.startswith("__MACOSX/"):
                    opener, checksum = partial(archive.open, member), partial(_checksum, member.CRC)
                    yield MailFile(
                        f"{path}/{member.filename}", member.file_size, status.st_mtime, opener, checksum, stream.tell
                    )


def head(chunks: Iterable[bytes]) -> bytes:
    """Enough of a file's beginning to tell what it is."""
    start = b""
    for chunk in chunks:
        start += chunk
        if len(start) >= _SAMPLE_BYTES:
            break
    return start[:_SAMPLE_BYTES]


def is_tar(start: bytes) -> bool:
    return start.startswith(b"ustar", 257)


def explain(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "the archive is cut off"
    if isinstance(error, BadZipFile):
        return f"the zip is cut off or damaged ({error})"
    return getattr(error, "strerror", None) or str(error)


def _sample(descriptor: int, size: int) -> str:
    """Removing or marking any message moves all after it, so both ends are enough to look at."""
    length = min(size, _SAMPLE_BYTES)
    return str(zlib.crc32(os.pread(descriptor, length, 0) + os.pread(descriptor, length, size - length)))


def _checksum(crc: int, size: int) -> str:
    return str(crc)


def _check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, packed * MAX_PACKING_RATIO):
        raise TooLarge(f"it unpacks to more than {MAX_PACKING_RATIO} times its size")
