"""Reading one file on from its bookmark."""

from collections.abc import Iterator
from pathlib import PurePath

from tidings.fetching.context import Context, NoMemory
from tidings.model import Recovered, SetAside, Withdrawal
from tidings.retrievers.mail import Mail, Piece, read_mail, split_mbox
from tidings.retrievers.mail.files import READ_ERRORS, MailFile, explain, head, is_tar
from tidings.retrievers.mail.splitting import has_envelope, single_message, starts_as_mail
from tidings.retrievers.mbox.notes import Bookmark, Notes, Tail

MAIL_SUFFIXES = (".mbox", ".mbx", ".eml")
NOT_MAIL = "it is not mail: neither an mbox nor a message, plain or in gz, bz2, xz or zip"

_SETTLING_SECONDS = 5
_DAY = 86400


def is_recent(time: float, context: Context) -> bool:
    """Whether a change at this time may be unfinished, or share its timestamp with the next."""
    return -_DAY < context.now - time < _SETTLING_SECONDS  # `now` is when the poll began


class FileReader:
    """Yields a file's new mail. `delivery` is the lasting name of a file in a Maildir."""

    def __init__(
        self,
        file: MailFile,
        context: Context,
        notes: Notes,
        reading: int,
        *,
        is_named: bool = False,
        delivery: str | None = None,
    ) -> None:
        self.file = file
        self._context, self._notes = context, notes
        self._name = delivery or file.name
        own_name = PurePath(file.name).name.lower()
        self._is_delivery = delivery is not None
        self.is_settled = self._is_delivery and not is_recent(file.modified, context)
        """Deliveries are atomic, but copying a Maildir is not."""
        self._is_expected = is_named or (own_name.endswith(MAIL_SUFFIXES) and not own_name.startswith("._"))
        self._is_mbox = not self._is_delivery and not own_name.endswith(".eml")
        earlier = self._notes.get(self._name, Bookmark)
        self._was_damaged = bool(earlier.damage)
        self.bookmark = earlier.brought_up_to(file, reading)

    def __iter__(self) -> Iterator[Mail | SetAside | Recovered | Withdrawal]:
        if self._was_damaged:  # first, so that it commits no later than the bookmark that forgets the damage
            yield Recovered(self.file.name)
        if not self.bookmark.is_finished:
            yield from self._read_on()
            self.save()
        if self.bookmark.damage:
            yield SetAside(self.file.name, self.bookmark.damage)

    def save(self) -> None:
        """Note that the next poll can begin at the latest message. A Maildir's index stands for an old file's note."""
        if not self.is_settled or self._context.now - self.file.modified < _DAY:
            self._notes.put(self._name, self.bookmark)

    def _read_on(self) -> Iterator[Mail | SetAside | Withdrawal]:
        for piece in self._pieces():
            if piece.is_last and self._is_too_early_for(piece):
                return
            found = read_mail(piece.raw, self._place(piece), piece.end - piece.start)
            if isinstance(found, Mail) and (piece.is_last or self.bookmark.tail):
                yield from self._replace_tail(piece, found.key)
            self.bookmark.offset = piece.start  # not its end, since the last message may yet grow
            yield found
        self.bookmark.is_finished = True

    def _is_too_early_for(self, piece: Piece) -> bool:
        """Half a header makes a poor event, so it is left to the next poll, if there will be one."""
        will_return = not isinstance(self._context.memory, NoMemory)
        return will_return and self._is_mbox and piece.ends_in_header and is_recent(self.file.modified, self._context)

    def _pieces(self) -> Iterator[Piece]:
        self.bookmark.is_mail = self._is_delivery or self._recognise()
        if self.bookmark.is_mail and self._is_mbox:
            yield from split_mbox(self._chunks(self.bookmark.offset), self.bookmark.offset)
        elif self.bookmark.is_mail:
            yield from single_message(self._chunks(0))
        elif self._is_expected and not self.bookmark.damage:
            self.bookmark.damage = NOT_MAIL

    def _recognise(self) -> bool:
        """A file that is expected to be mail may also be only just begun, or have other text at its top."""
        start = head(self._chunks(0))
        if is_tar(start):
            self.bookmark.damage = "it is a tar archive; unpack it first"
            return False
        start = start.lstrip()
        self._is_mbox |= start.startswith(b"From ")
        has_just_begun = b"From ".startswith(start[:5]) and start.count(b"\n") < 2 and not self.bookmark.damage
        return starts_as_mail(start) or (self._is_expected and (has_just_begun or has_envelope(start)))

    def _chunks(self, offset: int) -> Iterator[bytes]:
        """The content up to any damage, which is noted."""
        self.bookmark.damage = None
        try:
            for chunk in self.file.chunks(offset):
                self._context.sleep(0)
                yield chunk
        except READ_ERRORS as error:
            if getattr(error, "errno", None):  # the disk's fault and not the file's, so worth another try
                raise
            self.bookmark.damage = explain(error)

    def _place(self, piece: Piece) -> str:
        return f"{self.file.name} at byte {piece.start}" if self._is_mbox else self.file.name

    def _replace_tail(self, piece: Piece, key: str) -> Iterator[Withdrawal]:
        """Take back a message that was read half written, and note the one that may be so now."""
        if (tail := self.bookmark.tail) and tail.begins(piece.raw):
            if tail.key != key:
                yield Withdrawal("message", tail.key)
            self.bookmark.tail = None
        if piece.is_last:
            self.bookmark.tail = Tail.of(piece.header, key)
            self.save()  # ahead of its item, which must never be stored unnoted
