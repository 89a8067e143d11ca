"""Events with pseudonyms in place of people, for one export."""

import re
from functools import lru_cache
from hashlib import blake2b
from secrets import SystemRandom, token_bytes

from msgspec.structs import replace
from sqlalchemy import Connection

from tidings import people
from tidings.model import Author, Identity, NamedArtifact, PublishedEvent
from tidings.people.addresses import PSEUDONYM_HOST
from tidings.people.masking import Mask, Masked

_STRANGER = f"someone@{PSEUDONYM_HOST}"
_OTHER_ADDRESS = re.compile(rf"(?<![\w.+=-])[\w.+=-]++@(?!{re.escape(PSEUDONYM_HOST)})(?:[\w-]++\.)+[^\W\d_]{{2,}}")
_TRAILER = re.compile(r"^([> ]{0,20}(?:[\w-]{1,40}-by|cc): ).{1,200}?(?=<someone@)", re.IGNORECASE | re.MULTILINE)


class Pseudonyms:
    """Each person gets a number at random, so that two exports cannot be joined by it."""

    def __init__(self, db: Connection) -> None:
        everyone = people.listed(db)
        SystemRandom().shuffle(everyone)
        self._by_person = {
            person.id: Masked(
                f"person-{number}",
                [Identity(each.realm, each.name, each.email, each.username) for each in person.identities]
                + [Identity("", person.name)] * (" " in (person.name or "")),
            )
            for number, person in enumerate(everyone, 1)
        }
        self._key = token_bytes(16)
        self._names = lru_cache(50_000)(self._name)
        # A bot's name is no secret, and is often an ordinary word.
        self._mask = Mask(self._by_person[person.id] for person in everyone if not person.bot)

    def __call__(self, event: PublishedEvent) -> PublishedEvent:
        text = self._text
        return replace(
            event,
            title=text(event.title),
            link=event.link and text(event.link),
            content=text(event.content),
            author=event.author and self._author(event.author),
            participants=list(dict.fromkeys(map(self._author, event.participants))),
            artifacts=[NamedArtifact(each.kind, self._names(each.name)) for each in event.artifacts],
            thread=event.thread and self._names(event.thread),
            branch=event.branch and text(event.branch),
        )

    def _author(self, author: Author) -> Author:
        masked = self._by_person[author.person]
        pseudonym = masked.pseudonym
        return Author(pseudonym, pseudonym, author.name and pseudonym, author.email and masked.address)

    def _name(self, name: str) -> str:
        """A thread's id looks like an address and may hold one, but must stay distinct from others."""
        masked = self._mask.text(name)
        return _OTHER_ADDRESS.sub(
            lambda found: blake2b(found[0].encode(), key=self._key, digest_size=12).hexdigest(), masked
        )

    def _text(self, text: str) -> str:
        """Also hides the addresses of those who wrote no event, and their names in a commit's trailers."""
        text = self._mask.text(text)
        return _TRAILER.sub(r"\1", _OTHER_ADDRESS.sub(_STRANGER, text)) if "@" in text else text
