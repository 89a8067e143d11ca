"""Polling an inbox, such as those at lore.kernel.org. The web server names the repositories; git reads them."""

import re
import shutil
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct

from tidings.errors import CacheMiss, NotFound, SourceError, UsageError
from tidings.fetching import IGNORED, WebOptions, about
from tidings.fetching.addresses import is_web, local_path
from tidings.fetching.git import Mirror, Refs, Snapshot, is_repository, open_local
from tidings.model import Checkpoint, Expected, Json, Step, Withdrawal
from tidings.retrievers.mail import Mail, MailBackend, read_mail
from tidings.retrievers.mail.archives import ArchiveClient
from tidings.retrievers.mail.message import MADE_UP_HOST
from tidings.retrievers.publicinbox.history import changes

_MESSAGE_PAGE = re.compile(r"(https?://[^/]+/[^?#]*?)/[^/?#]+(?:@|%40)[^/?#]+(?:[/?#].*)?", re.IGNORECASE)
_EPOCH = re.compile(r"/git/(\d+)\.git$")
_LARGEST_MANIFEST = 16 << 20
_BATCH = 500


class PublicInboxOptions(WebOptions, frozen=True):
    uri: Annotated[str, about("The inbox's web address, or its folder", aliases=("url",))]
    gitpath: Annotated[str | None, IGNORED] = None


class Epoch(Struct, frozen=True, omit_defaults=True):
    """How far one repository is read. `fingerprint` is the manifest's, once it is read to its end."""

    commit: str | None = None
    fingerprint: str | None = None


class Epochs(Checkpoint, frozen=True):
    read: dict[str, Epoch]


class PublicInbox(MailBackend[PublicInboxOptions, Epochs]):
    """The mail in a public-inbox archive."""

    records_replies = False  # the mirrors are the raw cache

    @classmethod
    def claims(cls, url: str) -> bool:
        if path := local_path(url):
            return bool(_repositories(path))
        return bool(re.match(r"https?://lore\.kernel\.org/(?!all/|r/)[\w.-]+(?:/(?!.*\.atom$).*)?$", url))

    @classmethod
    def options_for(cls, url: str) -> Json:
        if local_path(url):
            return {"uri": url}
        if not is_web(url):
            raise UsageError(f"{url} is not the web address or the folder of an inbox")
        page = _MESSAGE_PAGE.fullmatch(url)
        return {"uri": f"{page[1]}/" if page else re.split("[?#]", url)[0]}

    def answers(self) -> bool:
        return bool(self._manifest())

    def poll(self, checkpoint: Epochs | None) -> Iterator[Step]:
        read = dict(checkpoint.read) if checkpoint else {}
        for number, snapshot, fingerprint in self._snapshots(read):
            tip = _tip(snapshot.refs)
            if tip and tip != (known := read.get(str(number), Epoch()).commit):
                for step in self._read(snapshot, tip, known):
                    yield Epochs(read | {str(number): step}) if isinstance(step, Epoch) else step
            read[str(number)] = Epoch(tip, fingerprint)
            yield Epochs(dict(read))

    def _snapshots(self, read: dict[str, Epoch]) -> Iterator[tuple[int, Snapshot, str | None]]:
        """The repositories that may have new mail."""
        path = local_path(self.origin)
        if path or self.context.offline:
            found = _repositories(path or self._mirrors) or ({0: path} if path and is_repository(path) else {})
            if not found:
                raise NotFound(f"{path} is not an inbox") if path else CacheMiss(f"{self.origin} was not fetched yet")
            yield from ((number, open_local(found[number], self.context), None) for number in sorted(found))
            return
        listed = self._manifest()
        for number, (url, entry) in sorted(listed.items()):
            known, fingerprint = read.get(str(number), Epoch()), entry.get("fingerprint")
            is_closed = number < max(listed)  # the manifest may lag behind the one that still grows
            is_known = fingerprint and fingerprint == known.fingerprint
            if is_closed and (is_known or (entry.get("modified") or self.context.now) < self._window[0]):
                continue
            mirror = Mirror(url, self.options, self.context, self._mirrors / "git" / f"{number}.git")
            refs = mirror.remote_refs()
            if refs.tips and (_tip(refs) != known.commit or (is_closed and not is_known)):
                yield number, mirror.update(refs), fingerprint

    def _manifest(self) -> dict[int, tuple[str, Json]]:
        """The address of each repository, and what the server says of it."""
        home = self.origin.rstrip("/")
        reply = ArchiveClient(self.origin, self.options, self.context).get(f"{home}/manifest.js.gz")
        content = reply.body
        try:
            if content.startswith(b"\x1f\x8b"):  # unless the transfer has unpacked it
                content = zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(content, _LARGEST_MANIFEST)
            entries = msgspec.json.decode(content, type=dict[str, Json]).items()
        except zlib.error, msgspec.DecodeError:
            raise SourceError(f"{reply.url} is not the manifest of an inbox; it may be a page to sign in") from None
        if len({_EPOCH.sub("", path) for path, _ in entries}) != 1:
            raise SourceError(f"{home} is not one inbox; give the address of a list on it")
        # A site's own manifest names its inboxes by their paths, and a proxy may have put a prefix before those.
        name = _EPOCH.sub("", next(iter(entries))[0]).rstrip("/")
        home += name if name and not urlsplit(home).path else ""
        return {
            int(epoch[1]) if epoch else 0: (home + epoch[0] if epoch else home, entry)
            for path, entry in entries
            for epoch in [_EPOCH.search(path)]
        }

    def _read(self, snapshot: Snapshot, tip: str, known: str | None) -> Iterator[Step | Epoch]:
        with snapshot.reader() as git:
            found = changes(git, tip, known)
            last = {change.blob: change for change in found}  # mail that was removed again is never shown
            found = [change for change in found if last[change.blob] is change]
            yield Expected(len(found))
            for batch in batched(found, _BATCH):
                for change, raw in zip(batch, git.contents([each.blob for each in batch]), strict=True):
                    mail = read_mail(raw, f"the message of commit {change.commit}")
                    if not isinstance(mail, Mail):
                        yield mail
                    elif change.is_removal:
                        yield Withdrawal(self.category, mail.key)
                    else:
                        yield self.mail_item(mail, change.time, self._link(mail))
                yield Epoch(batch[-1].commit)

    def _link(self, mail: Mail) -> str | None:
        if not is_web(self.origin) or mail.id.endswith(f"@{MADE_UP_HOST}>"):
            return None
        name = quote(mail.id[1:-1], safe="@!$&'()*+,;=:", errors="replace")
        return f"{self.origin.rstrip('/')}/{name}/"

    def discard(self) -> None:
        shutil.rmtree(self._mirrors, ignore_errors=True)

    @cached_property
    def _mirrors(self) -> Path:
        """Laid out as the inbox itself is."""
        return Mirror.default_path(f"{self.origin.rstrip('/')}.inbox", self.context.folder("mirrors"))


def _repositories(inbox: Path) -> dict[int, Path]:
    return {int(path.stem): path for path in inbox.glob("git/*.git") if path.stem.isdecimal() and is_repository(path)}


def _tip(refs: Refs) -> str | None:
    return refs.tips.get(refs.default or "refs/heads/master")
