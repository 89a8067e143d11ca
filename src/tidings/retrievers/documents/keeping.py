"""Deciding whether a file is a new version, and making its item."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tidings.errors import StoreError
from tidings.fetching import Backend
from tidings.fetching.backend import storable_key
from tidings.model import Item, Json
from tidings.retrievers.documents import impostors, versions
from tidings.retrievers.documents.extraction import Extracted, extract
from tidings.retrievers.documents.formats import Unreadable, html
from tidings.retrievers.documents.rules import Entry
from tidings.retrievers.documents.versions import CATEGORY, Download


def new_version(
    backend: Backend[Any, Any], entry: Entry, download: Download, body: bytes, extracted: Extracted
) -> Item | None:
    """None if the text is the stored one. `Unreadable` if the file must not take a good version's place."""
    memory, known_text = backend.context.memory, None
    if previous := memory.item(CATEGORY, storable_key(download.key)):
        record, known_text = versions.record_of(previous), versions.text_of(previous)
        if record.download.sha256 == download.sha256 or (extracted.text and extracted.text == known_text):
            return None
        with suppress(StoreError, Unreadable):
            known = b""
            known = versions.original(record.download, memory.get)
            # If the rule or a library has changed, the stored text differs without the publisher's doing.
            known_text = extract(entry, known, record.download.charset, backend.context).text
        if extracted.text and extracted.text == known_text:
            return None
        if download.format in html.EXTENSIONS and impostors.is_cut_short(body, known):
            raise Unreadable("the page is cut short")
        if impostors.stands_in_for(extracted.text, known_text):
            raise Unreadable(f"it is an error page ({extracted.text[:80]!r})")
    memory.put(versions.original_name(download.sha256), versions.pack_original(body))
    return _item(backend, entry, download, extracted, previous, known_text)


def read_again(
    backend: Backend[Any, Any], entry: Entry, stored: Sequence[Item], recall: Callable[[str], bytes | None]
) -> Iterator[Item]:
    """The same versions, as the rule reads their originals now."""
    previous = None
    for old in stored:
        download = versions.record_of(old).download
        extracted = extract(entry, versions.original(download, recall), download.charset, backend.context)
        previous = _item(backend, entry, download, extracted, previous)
        previous["timestamp"] = old["timestamp"]
        yield previous


def _item(
    backend: Backend[Any, Any],
    entry: Entry,
    download: Download,
    extracted: Extracted,
    previous: Item | None,
    previous_text: str | None = None,
) -> Item:
    fields: Json = extracted.standard | extracted.own
    known, record = versions.describe(download, fields, entry.fingerprint, previous, previous_text)
    item = backend.item(known, **msgspec.to_builtins(record))
    item.data.update(fields)
    return item
