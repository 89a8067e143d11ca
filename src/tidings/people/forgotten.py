"""The people who were forgotten, as a filter on everything that is stored."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, select

from tidings.errors import StoreError
from tidings.model import Alias, Artifact, Event, Identity, Item
from tidings.people.masking import Mask, Masked
from tidings.store import Store
from tidings.store.database import last_position
from tidings.store.set_aside import Note
from tidings.store.tables.who import forgotten
from tidings.store.vault import Vault
from tidings.text import to_json


def load(db: Connection, vault: Vault) -> list[Masked]:
    try:
        opened = vault.open({row.pseudonym: row.sealed for row in db.execute(select(forgotten))})
    except StoreError:
        raise StoreError(
            f"{vault.place} is not the key under which people were forgotten, and polls would bring them back; "
            "use the key of the machine that forgot them"
        ) from None
    return [msgspec.json.decode(text, type=Masked) for _, text in sorted(opened.items())]


class Eraser:
    """Takes the forgotten out of what one source gives. What holds nothing of them comes back as the same object."""

    def __init__(self, mask: Mask, source_url: str = "") -> None:
        # The source's own address may hold a login, and its links and artifacts depend on it.
        path = urlsplit(source_url).path.strip("/").removesuffix(".git")
        self._mask = mask.sparing(path if "/" in path else "")

    @classmethod
    def of(cls, db: Connection, vault: Vault, source_url: str = "") -> Self | None:
        hidden = load(db, vault)
        return cls(Mask(hidden), source_url) if hidden else None

    def text(self, text: str) -> str:
        return self._mask.text(text)

    def erase_value(self, value: Any) -> Any:
        """Return the JSON `value` with every string in it masked."""
        return self._mask.value(value)

    def item(self, item: Item) -> Item:
        if not self._mask.may_touch(to_json((item, item.hints)).decode()):
            return item
        parts = {name: item[name] for name in ("data", "search_fields") if name in item}
        masked = Item(item | self._mask.value(parts), item.key, self._mask.value(item.hints))
        return item if to_json((masked, masked.hints)) == to_json((item, item.hints)) else masked

    def event(self, event: Event) -> Event:
        text = self._mask.text
        masked = replace(
            event,
            key=text(event.key),
            title=text(event.title),
            content=text(event.content),
            link=event.link and text(event.link),
            author=event.author and self._mask.identity(event.author),
            participants=tuple(dict.fromkeys(map(self._mask.identity, event.participants))),
            artifacts=tuple(Artifact(each.scope, each.kind, text(each.name)) for each in event.artifacts),
            thread=event.thread and text(event.thread),
            branch=event.branch and text(event.branch),
        )
        return event if masked == event else masked

    def blob(self, blob: bytes) -> bytes:
        """JSON or text. Other bytes cannot be read."""
        try:
            text = blob.decode()
        except UnicodeDecodeError:
            return blob
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(blob)
            return blob if (masked := self._mask.value(value)) == value else msgspec.json.encode(masked)
        return blob if (masked := self._mask.text(text)) == text else masked.encode()

    def erase_notes(self, notes: Mapping[str, Note | None]) -> dict[str, Note | None]:
        return {
            self.text(location): note and note._replace(reason=self.text(note.reason))
            for location, note in notes.items()
        }

    def is_in_reply(self, body: bytes) -> bool:
        readable = body.decode(errors="replace").encode()
        return self.blob(readable) != readable

    def is_named(self, identity: Identity) -> bool:
        return self._mask.identity(identity) != identity

    def is_in_alias(self, alias: Alias) -> bool:
        return any(self.is_named(Identity("", alias.name, each)) for each in (alias.email, alias.proper_email))


class Watch:
    """Keeps a job's eraser up to date with `people forget`."""

    def __init__(self, store: Store, source_url: str) -> None:
        self._vault = store.vault
        self._source_url = source_url
        self._version = 0
        self._eraser: Eraser | None = None
        with store.reading() as db:
            self.current(db)

    def current(self, db: Connection) -> Eraser | None:
        if (version := last_position(db, "erasing")) != self._version:
            self._eraser, self._version = Eraser.of(db, self._vault, self._source_url), version
        return self._eraser

    def is_outdated(self, db: Connection) -> bool:
        return last_position(db, "erasing") != self._version

    def stored_name(self, name: str) -> str:
        """The name under which a poll's value is kept."""
        return self._eraser.text(name) if self._eraser else name
