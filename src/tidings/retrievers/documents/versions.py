"""A version of a document as an item, its original bytes, and its event."""

import datetime
import zlib
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from tidings.errors import StoreError
from tidings.model import Artifact, Event, Item, Json
from tidings.text import diff, one_line
from tidings.times import iso

CATEGORY = "document"


class Download(Struct, frozen=True, kw_only=True):
    """What is known of a file without reading it."""

    rule: str
    language: str
    format: str
    requested_url: str
    url: str
    date: datetime.date
    number: int | None
    time: float
    sha256: str
    size: int
    charset: str | None

    @property
    def key(self) -> str:
        return key_of(self.rule, self.requested_url)

    @property
    def name(self) -> str:
        """The end of its address."""
        parts = urlsplit(self.requested_url)
        return (
            unquote(parts.path.rstrip("/").rpartition("/")[2]) + (f"?{parts.query}" if parts.query else "")
            or parts.netloc
        )

    @property
    def path(self) -> str:
        """Where an export puts it, which is where the europarl crawler's downloads go."""
        return f"{self.date}/{self.rule}{'' if self.number is None else f'-{self.number:04}'}.{self.format}"


class Record(Struct, frozen=True, kw_only=True):
    """An item's hints. A rule may overwrite any field of `data`, so nothing depends on those."""

    download: Download
    version: int
    title: str
    fingerprint: str
    changes: str = ""
    """The diff from the version before."""

    @property
    def time(self) -> float:
        return time_of(self.version, self.download.date, self.download.time)


def key_of(rule: str, url: str) -> str:
    return f"{rule} {url}"


def time_of(version: int, day: datetime.date, downloaded: float) -> float:
    """A document was published on its date, and revised when that was noticed."""
    midnight = (day - datetime.date(1970, 1, 1)).days * 86400.0
    return min(midnight, downloaded) if version == 1 else downloaded


def record_of(item: Item) -> Record:
    return msgspec.convert(item.hints, Record)


def text_of(item: Item) -> str:
    text: str = item.data["content"]
    return text


def describe(
    download: Download, fields: Json, fingerprint: str, previous: Item | None, previous_text: str | None = None
) -> tuple[Json, Record]:
    """The crawler's fields, and the record, of the version after `previous`."""
    stated = fields.get("title")
    title = one_line(stated)[:500] if isinstance(stated, str) and stated.strip() else download.name
    version, changes = 1, ""
    if previous:
        version = record_of(previous).version + 1
        changes = diff(text_of(previous) if previous_text is None else previous_text, fields["content"])
    known = {
        "rulename": download.rule,
        "language": download.language,
        "filetype": f".{download.format}",
        "filesize": download.size,
        "filepath": download.path,
        "url": download.url,
        "requested_url": download.requested_url,
        "session_date": download.date.isoformat(),
        "downloaded_at": iso(download.time),
        "sha256": download.sha256,
        "version": version,
        "title": title,
    } | ({} if download.number is None else {"number": download.number})
    return known, Record(download=download, version=version, title=title, fingerprint=fingerprint, changes=changes)


def event(item: Item) -> Event:
    record = record_of(item)
    return Event(
        type="DOCUMENT_PUBLISHED" if record.version == 1 else "DOCUMENT_REVISED",
        key=str(record.version),
        title=record.title,
        time=record.time,
        content=text_of(item) if record.version == 1 else record.changes,
        link=record.download.requested_url,
        artifacts=(Artifact(item["origin"].rstrip("/"), "document", record.download.name),),
    )


def original_name(sha256: str) -> str:
    """Where a source's memory keeps these bytes."""
    return f"original/{sha256}"


def pack_original(body: bytes) -> bytes:
    return zlib.compress(body, 1)


def original(download: Download, recall: Callable[[str], bytes | None]) -> bytes:
    packed = recall(original_name(download.sha256))
    if packed is None:
        raise StoreError(f"the original of {download.requested_url} is no longer stored")
    return zlib.decompress(packed)
