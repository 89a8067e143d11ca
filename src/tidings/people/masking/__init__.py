"""Replacing people's names, addresses and logins by pseudonyms, in text and in JSON."""

import html
import re
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from email.errors import HeaderParseError
from email.header import decode_header, make_header
from typing import Any, Self

from tidings.model import Identity
from tidings.people import addresses
from tidings.people.masking.mentions import without_mentions
from tidings.people.masking.spellings import Masked, Spellings, folded

__all__ = ["Mask", "Masked"]

_ENTITY = re.compile(r"&#?\w{2,8};")
_ENCODED = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
_NAMING_KEY = re.compile(
    r"login|user|author|nick|by$|owner|assign|creator|reporter|sender|who|actor|^from$", re.IGNORECASE
)
_NAME_KEY = re.compile(r"name$|^(?:key|slug)$", re.IGNORECASE)
_FEW = 200  # up to here, looking for each word is quicker than cutting a text into words


class Mask:
    """Addresses and full names go wherever they stand. A lone word goes only where it plainly means the person."""

    def __init__(self, hidden: Iterable[Masked]) -> None:
        self._sought = Spellings(hidden)
        self._kept = ""

    def sparing(self, kept: str) -> Self:
        """The same mask, but one that leaves this text as it is."""
        sparing = copy(self)
        sparing._kept = kept
        return sparing

    def may_touch(self, text: str) -> bool:
        """A quick look, which is never wrong when it says no."""
        if len(self._sought.needles) > _FEW:
            return True
        plain = folded(_unescaped(text))
        return any(needle in plain for needle in self._sought.needles)

    def identity(self, identity: Identity) -> Identity:
        parts = identity.email, identity.username, identity.name
        person = self._sought.exact.get(identity)
        if not person and self._sought.spared.isdisjoint(folded(each) for each in parts[:2] if each):
            masked = (self.text(each) for each in parts if each)
            found = (self._sought.pseudonyms.get(addresses.unrelayed(each)) for each in masked)
            person = next(filter(None, found), None) or self._sought.logins.get(folded(identity.username or ""))
            if not person:
                return Identity(identity.realm, identity.name and self.text(identity.name), *parts[:2])
        return Identity(identity.realm, person.pseudonym, person.address) if person else identity

    def value(self, value: Any, key: str = "") -> Any:
        """Any JSON value. `key` is the one under which it stands."""
        if isinstance(value, str):
            person = self._sought.logins.get(folded(value)) if len(value) < 100 and _NAMING_KEY.search(key) else None
            return person.pseudonym if person else self.text(value)
        if isinstance(value, list | tuple):
            return [self.value(each, key) for each in value]
        if not isinstance(value, dict):
            return value
        masked = {self.text(name): self.value(each, name) for name, each in value.items()}
        short = {name: folded(each) for name, each in value.items() if isinstance(each, str) and len(each) < 100}
        named = [name for name in short if _NAME_KEY.search(name) and name in masked]
        if not self._sought.spared.isdisjoint(short.values()):
            return masked | {name: value[name] for name in named}
        # In a record about the person, any name of theirs means them.
        about = [
            self._sought.pseudonyms[text] for name in short if (text := masked.get(name)) in self._sought.pseudonyms
        ]
        about += [
            self._sought.logins[short[name]]
            for name in named
            if short[name] in self._sought.logins and _NAMING_KEY.search(key)
        ]
        for person in about:
            for name in named:
                if (
                    short[name] in self._sought.own_words[person.pseudonym]
                    or self._sought.logins.get(short[name]) is person
                ):
                    masked[name] = person.pseudonym
        return masked

    def text(self, text: str) -> str:
        if not self.may_touch(text):
            return text
        plain = _unescaped(_ENCODED.sub(_decoded, text) if "=?" in text else text)
        pieces = plain.split(self._kept) if self._kept else [plain]
        masked = self._kept.join(without_mentions(self._sought, piece) for piece in pieces)
        return text if masked == plain else masked


def _unescaped(text: str) -> str:
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    """What an entity of HTML stands for, unless that would be markup."""
    character = html.unescape(entity[0])
    return character if len(character) == 1 and character not in "<>&\"'" else entity[0]


def _decoded(encoded: re.Match[str]) -> str:
    with suppress(HeaderParseError, LookupError, ValueError):
        return str(make_header(decode_header(encoded[0])))
    return encoded[0]
