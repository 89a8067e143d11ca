"""What a poll remembers of each file and Maildir, so that the next reads only what is new."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import batched
from typing import Self

import msgspec
from msgspec import Struct

from tidings.model import Memory
from tidings.retrievers.mail.files import MailFile

_PAGE_LENGTH = 1000
_NOTES_AT_ONCE = 500


class Tail(Struct, frozen=True, array_like=True):
    """A file's last message, which may have been read half written. Its header tells it from others."""

    key: str
    length: int
    digest: str

    @classmethod
    def of(cls, header: bytes, key: str) -> Self:
        return cls(key, len(header), _digest(header))

    def begins(self, raw: bytes) -> bool:
        return _digest(raw[: self.length]) == self.digest


class Bookmark(Struct, kw_only=True, array_like=True):
    """How far a file has been read, and what it looked like then."""

    reading: int = 0
    size: int = 0
    modified: float = 0
    sample: str = ""
    offset: int = 0
    is_mail: bool = False
    is_finished: bool = False
    damage: str | None = None
    tail: Tail | None = None

    def brought_up_to(self, file: MailFile, reading: int) -> Bookmark:
        """This one if nothing has changed; otherwise where to go on, which is the start unless the file only grew."""
        is_intact = reading == self.reading and file.size >= self.size and file.sample(self.size) == self.sample
        if is_intact and (file.size, file.modified) == (self.size, self.modified):
            return self
        offset = self.offset if is_intact and file.size > self.size else 0
        sample = file.sample(file.size)
        return Bookmark(
            reading=reading, size=file.size, modified=file.modified, sample=sample, offset=offset, tail=self.tail
        )


class Notes:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._fetched: dict[str, bytes | None] = {}

    def fetching_bookmarks[FileT](self, files: Iterable[FileT], name_of: Callable[[FileT], str]) -> Iterator[FileT]:
        """The same files. Their bookmarks are fetched many at a time, since a query costs more than a small file."""
        for some in batched(files, _NOTES_AT_ONCE):
            names = [self._name(name_of(file), Bookmark) for file in some]
            self._fetched |= dict.fromkeys(names) | self._memory.get_many(names)
            yield from some
            for name in names:
                self._fetched.pop(name, None)

    def get[NoteT](self, name: str, kind: type[NoteT]) -> NoteT:
        name = self._name(name, kind)
        stored = self._fetched.pop(name) if name in self._fetched else self._memory.get(name)
        return kind() if stored is None else msgspec.msgpack.decode(stored, type=kind)

    def put(self, name: str, note: object) -> None:
        self._memory.put(self._name(name, type(note)), msgspec.msgpack.encode(note))

    @staticmethod
    def _name(name: str, kind: type) -> str:
        return f"{kind.__name__}:{_name_digest(name)}"


class _Contents(Struct):
    reading: int = 0
    length: int = 0
    complete_as_of: list[float] = []


class MaildirIndex:
    """The messages of a Maildir that need not even be opened again, in pages so that one more rewrites little."""

    def __init__(self, notes: Notes, maildir: str, reading: int) -> None:
        self._notes, self._maildir = notes, maildir
        contents = notes.get(maildir, _Contents)
        self._contents = contents if contents.reading == reading else _Contents(reading)
        self._page = self._stored_page(self._contents.length // _PAGE_LENGTH)

    def is_complete_as_of(self, changed_at: list[float]) -> bool:
        return self._contents.complete_as_of == changed_at

    def without_settled(self, files: Mapping[str, str]) -> list[tuple[str, str]]:
        pages = range(self._contents.length // _PAGE_LENGTH + 1)
        settled = {digest for number in pages for digest in self._stored_page(number)}
        return [(name, path) for name, path in files.items() if _name_digest(name) not in settled]

    def add(self, name: str) -> None:
        self._page.append(_name_digest(name))
        self._contents.length += 1
        if len(self._page) == _PAGE_LENGTH:
            self.save(complete_as_of=[])
            self._page = []

    def save(self, complete_as_of: list[float]) -> None:
        self._contents.complete_as_of = complete_as_of
        self._notes.put(f"{self._maildir}:{(self._contents.length - len(self._page)) // _PAGE_LENGTH}", self._page)
        self._notes.put(self._maildir, self._contents)

    def _stored_page(self, number: int) -> list[str]:
        """A page may still hold names from an earlier reading, past the end."""
        return self._notes.get(f"{self._maildir}:{number}", list)[: self._contents.length - number * _PAGE_LENGTH]


def _name_digest(name: str) -> str:
    return _digest(name.encode(errors="surrogatepass"))


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()
