"""Polling mailboxes, Maildirs and single messages."""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import Annotated

from tidings.errors import SourceError, UsageError
from tidings.fetching import Options, about
from tidings.fetching.addresses import local_path
from tidings.model import Checkpoint, Expected, Json, SetAside, Step
from tidings.retrievers.mail import Mail, MailBackend
from tidings.retrievers.mail.files import READ_ERRORS, explain, head, is_tar, mail_files
from tidings.retrievers.mail.splitting import starts_as_mail
from tidings.retrievers.mbox.folders import Maildir, refuse_way_out, walk
from tidings.retrievers.mbox.notes import MaildirIndex, Notes
from tidings.retrievers.mbox.progress import Forecast
from tidings.retrievers.mbox.reading import MAIL_SUFFIXES, NOT_MAIL, FileReader, is_recent
lazy from tidings.fetching.git import is_repository

_BATCH = 500
_FILES_TO_RECOGNISE = 200
_TAR_BLOCK = 512


class MBoxOptions(Options, frozen=True):
    uri: Annotated[str, about("What the mail is known by, such as its list's address")]
    dirpath: Annotated[str, about("A file or folder of mail", path=True)]
    ssl_verify: Annotated[bool, about("Check certificates, though there are none to check", fetch_only=True)] = True


class Reading(Checkpoint, frozen=True):
    """Progress is noted for each file, and holds for one reading. Starting another is how all is read again."""

    number: int


class MBox(MailBackend[MBoxOptions, Reading]):
    """Mail in a file or folder: mbox, Maildir or .eml, plain or in gz, bz2, xz or zip."""

    has_universal_keys = True

    @classmethod
    def options_for(cls, url: str) -> Json:
        path = local_path(url)
        if path is None:
            raise UsageError(f"{url} is not a local file or folder")
        return dict.fromkeys(("uri", "dirpath"), os.path.abspath(path))  # noqa: PTH100 - a link may be repointed

    @classmethod
    def claims(cls, url: str) -> bool:
        path = local_path(url)
        with suppress(OSError):
            if path and path.is_file():
                return path.suffix.lower() in MAIL_SUFFIXES or _holds_mail(path)
            if path and path.is_dir() and not is_repository(path):
                return any(
                    isinstance(found, Maildir) or (isinstance(found, Path) and _holds_mail(found))
                    for found in islice(walk(path), _FILES_TO_RECOGNISE)
                )
        return False

    def poll(self, checkpoint: Reading | None) -> Iterator[Step]:
        self._root = Path(self.options.dirpath).expanduser()
        self._notes = Notes(self.context.memory)
        self._reading = checkpoint or self._new_reading()
        self._reader = partial(FileReader, context=self.context, notes=self._notes, reading=self._reading.number)
        self._numbers = count(1)
        self._forecast = Forecast(self._root)
        try:
            yield from self._read_folder() if self._root.is_dir() else self._read_named_file()
        except READ_ERRORS as error:
            raise SourceError(f"cannot read {self._root}: {explain(error)}") from None
        yield Expected(0)
        yield self._reading

    def _new_reading(self) -> Reading:
        number = self._notes.get("readings", int) + 1
        self._notes.put("readings", number)
        return Reading(number)

    def _read_named_file(self) -> Iterator[Step]:
        if self._root.exists() and not self._root.is_file():
            raise SourceError(f"cannot read {self._root}: it is neither a file nor a folder")
        is_mail, damage = False, None
        for file in mail_files(self._root):
            is_named = file.name == str(self._root)  # and not a member of it
            reader = self._reader(file, is_named=is_named)
            yield from (step for step in self._steps(reader, self._root) if reader.bookmark.is_mail or not is_named)
            is_mail, damage = is_mail or reader.bookmark.is_mail, damage or reader.bookmark.damage
        if not is_mail:
            raise SourceError(f"cannot read {self._root}: {damage or NOT_MAIL}")

    def _read_folder(self) -> Iterator[Step]:
        for found in self._notes.fetching_bookmarks(walk(self._root), str):
            self.context.sleep(0)
            try:
                if isinstance(found, SetAside):
                    yield found
                elif isinstance(found, Maildir):
                    yield from self._read_maildir(found)
                else:
                    for file in mail_files(found):
                        yield from self._steps(self._reader(file), found)
            except FileNotFoundError:
                continue  # moved since it was listed; the next poll finds it
            except READ_ERRORS as error:
                yield SetAside(str(found.path if isinstance(found, Maildir) else found), explain(error))

    def _read_maildir(self, maildir: Maildir) -> Iterator[Step]:
        changed_at = maildir.changed_at()
        index = MaildirIndex(self._notes, str(maildir.path), self._reading.number)
        if index.is_complete_as_of(changed_at):
            return
        unread = sorted(index.without_settled(maildir.files()))
        yield Expected(len(unread))
        is_complete = not is_recent(max(changed_at), self.context)
        for name, path in self._notes.fetching_bookmarks(unread, itemgetter(0)):
            if (yield from self._read_delivery(Path(path), name)):
                index.add(name)
            else:
                is_complete = False
            if next(self._numbers) % _BATCH == 0:
                index.save(complete_as_of=[])
                yield self._reading
        index.save(changed_at if is_complete else [])

    def _read_delivery(self, path: Path, name: str) -> Generator[Step, None, bool]:
        """Returns whether it is settled."""
        try:
            if path.is_symlink() and (refusal := refuse_way_out(path, self._root)):
                yield refusal
                return False
            is_settled = True
            for file in mail_files(path):
                reader = self._reader(file, delivery=name)
                yield from (self.mail_item(each, file.modified) if isinstance(each, Mail) else each for each in reader)
                is_settled = reader.is_settled
        except FileNotFoundError:
            return False  # moved since it was listed
        except READ_ERRORS as error:
            yield SetAside(str(path), explain(error))
            return False
        return is_settled

    def _steps(self, reader: FileReader, path: Path) -> Iterator[Step]:
        for found in reader:
            if not isinstance(found, Mail):
                yield found
                continue
            yield self.mail_item(found, reader.file.modified)
            if (number := next(self._numbers)) % _BATCH == 0:
                reader.save()
                yield self._reading
                if expected := self._forecast.after(number, path, reader.file.position()):
                    yield expected


def _holds_mail(path: Path) -> bool:
    with suppress(*READ_ERRORS):
        return any(_resembles_mail(head(file.chunks())) for file in islice(mail_files(path), _FILES_TO_RECOGNISE))
    return False


def _resembles_mail(start: bytes) -> bool:
    """Also in a tar or with lone CRs. Those cannot be read, but their poll tells the user what to do."""
    places = range(0, len(start), _TAR_BLOCK) if is_tar(start) else [0]
    return any(starts_as_mail(b"\n".join(start[place:].splitlines())) for place in places)
