"""The events of issues and pull requests, which read alike whatever tracker they come from."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from tidings.model import Artifact, Event, Identity

Action = Literal["opened", "comment", "review", "changed", "closed", "merged", "reopened"]


class Ticket(NamedTuple):
    scope: str
    """The address of its repository or tracker."""
    kind: Literal["issue", "pull_request"]
    name: str
    """What people call it there: #12, !12, PROJ-34."""
    title: str
    link: str | None
    branch: str | None = None

    def event(
        self,
        action: Action,
        time: float,
        author: Identity | None,
        content: str | None = None,
        *,
        key: object = "",
        link: str | None = None,
        participants: Iterable[Identity | None] = (),
        files: Iterable[str] = (),
    ) -> Event:
        """`key` tells the event from the ticket's others with the same action, such as a comment's id."""
        return Event(
            type=f"{self.kind}_{action}".upper(),
            key=f"{action} {key}".rstrip(),
            title=self.title,
            time=time,
            content=content or "",
            link=link or self.link,
            author=author,
            participants=tuple(dict.fromkeys(each for each in participants if each and each != author)),
            artifacts=(
                Artifact(self.scope, self.kind, self.name),
                *(Artifact(self.scope, "file", path) for path in dict.fromkeys(files)),
            ),
            thread=self.link or f"{self.scope} {self.name}",
            branch=self.branch,
        )
