"""A commit, and Perceval's `data` for it."""

import re
from dataclasses import dataclass

from tidings.model import Json

_TRAILER = re.compile(
    r"^((?:acked|co-authored|helped|mentored|reported|reviewed|signed-off|suggested|tested)-by):[ \t]+(.+)",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(slots=True)
class Commit:
    id: str
    parents: str
    author_name: str
    author_email: str
    """Like the name, as it was written. `author` and `committer` have been through the .mailmap."""
    author: str
    author_date: str
    committer: str
    commit_date: str
    message: str
    files: list[Json]
    short_parents: str = ""
    time: float = 0

    def data(self, refs: list[str]) -> Json:
        data: Json = {
            "commit": self.id,
            "parents": self.parents.split(),
            "refs": refs,
            "Author": self.author,
            "AuthorDate": self.author_date,
            "Commit": self.committer,
            "CommitDate": self.commit_date,
            "files": self.files,
        }
        if " " in self.short_parents:
            data["Merge"] = self.short_parents
        if message := _as_git_shows(self.message):
            data["message"] = message
            for name, value in _TRAILER.findall(message) if "-by:" in message.lower() else ():
                data.setdefault(name.capitalize(), []).append(value)
        return data

    def hints(self) -> Json:
        """What `data` changes, as it was written."""
        hints = {}
        if (author := f"{self.author_name} <{self.author_email}>") != self.author:
            hints["author"] = author
        if "\t" in self.message:
            hints["message"] = self.message.replace("\r\n", "\n").strip("\n")
        return hints


def _as_git_shows(message: str) -> str:
    if "\t" in message or "\r" in message or " \n" in message or message.endswith(" "):
        message = "\n".join(line.rstrip(" \t\r").expandtabs() for line in message.split("\n"))
    return message.strip("\n")
