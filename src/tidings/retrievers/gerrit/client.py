"""Gerrit's REST API."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from tidings.errors import NotFound
from tidings.fetching.client import Client
from tidings.model import Json, Reply
from tidings.retrievers.gerrit.options import GerritOptions
from tidings.times import iso

_GUARD = b")]}'"
_DETAILS = ("ALL_REVISIONS", "ALL_COMMITS", "ALL_FILES", "MESSAGES", "DETAILED_LABELS", "DETAILED_ACCOUNTS")


class GerritClient(Client):
    options: GerritOptions

    def sign_in(self) -> dict[str, str]:
        # Perceval's user comes without a password, since it is one for SSH.
        return super().sign_in() if self.options.password or self.options.token else {}

    @staticmethod
    def json(reply: Reply) -> Any:
        return Client.json(replace(reply, body=reply.body.removeprefix(_GUARD)))

    def is_gerrit(self) -> bool:
        return self.get("config/server/version").body.startswith(_GUARD)

    def confirm_project(self) -> None:
        """A search in a project that does not exist merely finds nothing."""
        if self.options.project:
            self.get(f"projects/{quote(self.options.project, safe='')}")

    def changes(self, first: float, last: float | None, offset: int) -> Reply:
        """Those that were last changed between these times, latest first."""
        terms = {"project": self.options.project, "after": _spelled(first), "before": last and _spelled(last)}
        search = " ".join(f'{name}:"{value}"' for name, value in terms.items() if value)
        return self.get("changes/", {"q": search, "n": self.options.max_reviews, "S": offset, "o": _DETAILS})

    def inline_comments(self, change: Json) -> Json:
        """By file."""
        has_any = change.get("total_comment_count", True)  # old servers do not count them
        return self.get_json(f"changes/{change['_number']}/comments") if has_any else {}

    def is_missing(self, number: int, project: str, branch: str) -> bool:
        """Whether a change is not found, though its branch is."""
        its_branch = f"projects/{quote(project, safe='')}/branches/{quote(branch, safe='')}"
        return not self._exists(f"changes/{number}") and self._exists(its_branch)

    def _exists(self, path: str) -> bool:
        with suppress(NotFound):
            return bool(self.get_json(path))
        return False


def _spelled(time: float) -> str:
    return iso(time).replace("T", " ").replace("Z", " +0000")
