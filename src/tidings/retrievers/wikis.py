"""The events of wiki pages, which read alike whatever wiki they come from."""

from typing import Literal, NamedTuple

from tidings.model import Artifact, Event, Identity


class WikiPage(NamedTuple):
    scope: str
    """The address of its wiki."""
    title: str
    thread: str | None
    """An address of the page that outlasts a move."""

    def event(
        self,
        action: Literal["edit", "move", "delete", "comment"],
        time: float,
        author: Identity | None,
        link: str | None,
        *paragraphs: str | None,
    ) -> Event:
        return Event(
            type=f"WIKI_{action.upper()}",
            key=action,
            title=self.title,
            time=time,
            content="\n\n".join(filter(None, paragraphs)),
            link=link,
            author=author,
            artifacts=(Artifact(self.scope, "page", self.title),),
            thread=self.thread,
        )


def renaming(old: str, new: str) -> str:
    return f"R {old} → {new}"
