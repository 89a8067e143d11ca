"""A chat message as an event."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from msgspec import Struct, convert

from tidings.fetching import Backend
from tidings.fetching.options import Options
from tidings.model import Artifact, Checkpoint, Event, Identity, Item
from tidings.text import one_line

_TITLE_CHARACTERS = 100


class Said(Struct, frozen=True, kw_only=True):
    """`place` is the channel as people call it, and `scope` its address. `thread` is unique within it."""

    scope: str
    place: str
    thread: str
    time: float
    text: str
    author: Identity | None
    link: str | None
    mentioned: Sequence[Identity | None] = ()
    attached: Sequence[str | None] = ()
    """The names of its files, and the text of its cards."""


class Chat[OptionsT: Options, CheckpointT: Checkpoint](Backend[OptionsT, CheckpointT]):
    categories: ClassVar[tuple[str, ...]] = ("message",)
    lasting: ClassVar[tuple[str, ...]]
    """The fields of a message whose change is an edit, as a reaction or a new profile is not."""

    @abstractmethod
    def said(self, item: Item) -> Said | None:
        """What a message says, or None for the service's own notes, such as who joined."""

    def stable(self, item: Item) -> object:
        return [item.data.get(name) for name in self.lasting]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        if not (said := self.said(item)):
            return
        content = "\n".join(part for part in (said.text, *said.attached) if part)
        opening = one_line(content) or "(no text)"
        if len(opening) > _TITLE_CHARACTERS:
            opening = opening[: _TITLE_CHARACTERS - 1].rstrip() + "…"
        yield Event(
            type="CHAT_MESSAGE",
            title=f"{said.place}: {opening}",
            time=said.time,
            content=content,
            link=said.link,
            author=said.author,
            participants=tuple(each for each in dict.fromkeys(said.mentioned) if each),
            artifacts=(Artifact(said.scope, "thread", said.place),),
            thread=f"{said.scope}#{said.thread}",
        )


def source_name(channel: str) -> str:
    """A channel's name without the emoji and signs that adorn it."""
    return "-".join(re.findall(r"\w+", channel))


def mentioned_in(item: Item, mention_ids: Sequence[str]) -> dict[str, Identity]:
    """Return the identities in the hint `mentioned`, in the order of `mention_ids`, since storing sorts its keys."""
    identities = convert(item.hints.get("mentioned", {}), dict[str, Identity])
    return {key: identities[key] for key in (*mention_ids, *identities) if key in identities}
