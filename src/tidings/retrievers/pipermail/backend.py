"""Polling a Pipermail archive: which volumes may have changed, and reading those."""

import hashlib
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from tidings.errors import Denied, NotFound, SourceError, UsageError
from tidings.fetching.addresses import is_web
from tidings.fetching.client import Validators
from tidings.model import Checkpoint, Expected, Json, Recovered, Reply, SetAside, Step
from tidings.retrievers.mail import Mail, MailBackend
from tidings.retrievers.mail.archives import ArchiveClient, ArchiveOptions, BadArchive, mails_in
from tidings.retrievers.mail.splitting import starts_as_mail
from tidings.retrievers.pipermail.index import Volume, is_archive, volumes

_ADDRESS = re.compile(r"(https?://[^?#]*?)/(?:pipermail|mailman/listinfo)/([^/?#]+)(/.*)?", re.IGNORECASE)
_ALWAYS_CHECKED = 2
_SECONDS_BETWEEN_SWEEPS = 86400


class Copy(Struct, frozen=True, omit_defaults=True):
    """What was read of a volume."""

    label: str
    digest: str
    validators: Validators
    is_plain: bool = False
    is_damaged: bool = False


class Shelf(Checkpoint, frozen=True):
    copies: dict[str, Copy] = {}  # noqa: RUF012 - msgspec copies it
    index: str = ""
    swept: float = 0
    """When every volume was last checked."""


class Pipermail(MailBackend[ArchiveOptions, Shelf]):
    """The mail in a Pipermail archive, as Mailman 2 keeps it."""

    @classmethod
    def claims(cls, url: str) -> bool:
        match = _ADDRESS.fullmatch(url)
        return match is not None and "/pipermail/" in url

    @classmethod
    def options_for(cls, url: str) -> Json:
        """A list's own page and the pages within its archive all stand for the archive."""
        if not is_web(url):
            raise UsageError(f"{url} is not the web address of a list's archive")
        match = _ADDRESS.fullmatch(url)
        is_within = match and (match[3] not in (None, "/") or "/pipermail/" not in url)
        return {"url": f"{match[1]}/pipermail/{match[2]}/" if match and is_within else url}

    def answers(self) -> bool:
        return any(volume.page for volume in volumes(self._client().get(self.origin)))

    def poll(self, checkpoint: Shelf | None) -> Iterator[Step]:
        self._shelf = before = checkpoint or Shelf(swept=self.context.now)
        self._failures: list[str] = []
        index = self._client().get(self.origin)
        if not is_archive(index):
            raise SourceError(f"{index.url} is not the front page of a list's archive; it may be a page to sign in")
        listed = [each for each in volumes(index) if each.ends is None or each.ends >= self._window[0]]
        mark = _digest(index.body + f"{index.headers.get('etag')} {index.headers.get('last-modified')}".encode())
        self._newest = listed[-1:]

        suspects = [each for each in listed if each in listed[-_ALWAYS_CHECKED:] or self._looks_new(each)]
        has_grown = yield from self._check(suspects)
        others = [each for each in listed if each not in suspects]
        # Mailman writes the front page anew for each mail, and files the mail by its Date, in any volume.
        has_mail = bool(before.index) and mark != before.index
        if (has_mail and not has_grown) or self.context.now - before.swept > _SECONDS_BETWEEN_SWEEPS:
            has_grown |= yield from self._check(others)
            self._shelf = replace(self._shelf, swept=self.context.now)
        elif before.index and (has_mail or has_grown):
            yield from self._check([each for each in others if before.copies[each.name].validators != Validators()])
        if has_mail and not has_grown:
            yield from self._check([each for each in others if self._may_lag(each)], unpacked=True)
        yield replace(self._shelf, index=mark)
        if self._failures:
            raise SourceError(f"cannot read {self._failures[0]}")

    def _client(self) -> ArchiveClient:
        return ArchiveClient(self.origin, self.options, self.context)

    def _looks_new(self, volume: Volume) -> bool:
        copy = self._shelf.copies.get(volume.name)
        return copy is None or copy.label != volume.label or copy.is_damaged

    def _may_lag(self, volume: Volume) -> bool:
        """Whether it was read packed, at a time with which the plain file can be compared."""
        copy = self._shelf.copies[volume.name]
        return volume.download.endswith(".txt.gz") and not copy.is_plain and bool(copy.validators.last_modified)

    def _check(self, wanted: Sequence[Volume], *, unpacked: bool = False) -> Generator[Step, None, bool]:
        """Read those that have changed, and return whether any has."""
        client, copies, has_grown = self._client(), self._shelf.copies, False
        downloads = client.each(
            lambda volume: self._download(client, volume, copies.get(volume.name), unpacked), wanted
        )
        read_before = self.context.counts.read
        for done, (volume, (reply, is_plain)) in enumerate(zip(wanted, downloads, strict=True), 1):
            old = copies.get(volume.name)
            if old and reply.status == 304:
                new = replace(old, label=volume.label)
            else:
                new = Copy(volume.label, _digest(reply.body), Validators.of(reply), is_plain)
                if old and old.digest == new.digest:
                    new = replace(new, is_damaged=old.is_damaged)
                else:
                    has_grown = True
                    new = yield from self._read(volume, reply, old, new)
            self._shelf = replace(self._shelf, copies=self._shelf.copies | {volume.name: new})
            yield self._shelf
            yield Expected((self.context.counts.read - read_before) * (len(wanted) - done) // done)
        return has_grown

    def _download(self, client: ArchiveClient, volume: Volume, old: Copy | None, unpacked: bool) -> tuple[Reply, bool]:
        """Mailman packs a volume only at night, so the newest is read from the plain file beside the packed one."""
        if volume.download.endswith(".txt.gz") and (unpacked or volume in self._newest or (old and old.is_plain)):
            packed_at = Validators(last_modified=old.validators.last_modified) if old and unpacked else None
            with suppress(NotFound, Denied):
                reply = client.get(volume.download[:-3], unless=old.validators if old and old.is_plain else packed_at)
                if reply.status == 304 or starts_as_mail(reply.body[:16384]):
                    return reply, True
        try:
            return client.get(volume.download, unless=old.validators if old and not old.is_plain else None), False
        except NotFound:
            return Reply(volume.download, 404, {}, b"missing"), False

    def _read(self, volume: Volume, reply: Reply, old: Copy | None, new: Copy) -> Generator[Step, None, Copy]:
        """Damage fails one poll. If the next gets the same bytes, the volume stays set aside until it changes."""
        try:
            if reply.status == 404:
                raise BadArchive("the archive lists it, but it is not there")
            for mail in mails_in(reply):
                yield self.mail_item(mail, self.context.now, volume.page) if isinstance(mail, Mail) else mail
        except BadArchive as damage:
            yield SetAside(volume.download, str(damage))
            self._failures.append(f"{reply.url}: {damage}")
            return replace(new, validators=Validators(), is_damaged=True)
        if old and old.is_damaged:
            yield Recovered(volume.download)
        return new


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
