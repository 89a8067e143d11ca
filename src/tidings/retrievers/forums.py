"""The events of forums, which read alike whether a topic is a discussion or a question."""

from typing import NamedTuple

from tidings.model import Artifact, Event, Identity


class Topic(NamedTuple):
    scope: str
    """The address of its forum."""
    id: int
    title: str
    link: str
    """One that outlasts a change of title."""

    def opening(self, time: float, author: Identity | None, content: str) -> Event:
        return self._event("FORUM_TOPIC", "", time, author, content, self.link)

    def post(self, key: str, time: float, author: Identity | None, content: str, link: str) -> Event:
        return self._event("FORUM_POST", key, time, author, content, link)

    def _event(self, kind: str, key: str, time: float, author: Identity | None, content: str, link: str) -> Event:
        return Event(
            type=kind,
            key=key,
            title=self.title,
            time=time,
            content=content,
            link=link,
            author=author,
            artifacts=(Artifact(self.scope, "thread", f"#{self.id}"),),
            thread=self.link,
        )
