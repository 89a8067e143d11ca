"""Conduit, the API of Phabricator and Phorge."""

import json
from collections.abc import Iterable
from itertools import batched
from typing import Any
from urllib.parse import parse_qs, urlencode

from tidings.errors import Denied, SourceError
from tidings.fetching import Context, WebOptions
from tidings.fetching.client import Client
from tidings.model import Json, Reply
from tidings.text import to_json

_AT_ONCE = 100
_REFUSALS = ("ERR-INVALID-AUTH", "ERR-INVALID-SESSION", "ERR-INVALID-TOKEN")


class ConduitClient(Client):
    def __init__(self, base_url: str, options: WebOptions, context: Context) -> None:
        super().__init__(base_url, options, context)
        self._described: dict[str, Json | None] = {}

    def sign_in(self) -> dict[str, str]:
        return super().sign_in() if self.options.password else {}  # for a web server in front of it

    def signed(self, url: str, body: bytes | None) -> tuple[str, bytes | None]:
        if body and self.options.token:
            parameters = json.loads(parse_qs(body.decode())["params"][0])
            body = _form(parameters | {"__conduit__": {"token": self.options.token}})
        return super().signed(url, body)

    def tasks(self, since: float, after: str | None) -> tuple[list[Json], str | None]:
        """The least recently changed first, and the cursor for more."""
        constraints = {"modifiedStart": max(int(since), 1)}  # 0 is refused
        paging = {"after": after} if after else {}
        found = self._call(
            "maniphest.search", constraints=constraints, attachments={"projects": True}, order="outdated", **paging
        )
        return found["data"], found["cursor"]["after"]

    def transactions(self, ids: list[int]) -> dict[str, list[Json]]:
        """By task, latest first. Its successor, `transaction.search`, takes one task at a time."""
        return self._call("maniphest.gettasktransactions", ids=ids) or {}

    def described(self, phids: Iterable[str]) -> dict[str, Json | None]:
        """What these users, projects and the like are. One that is gone or hidden is None."""
        unknown = sorted({*phids} - self._described.keys())
        for users in batched([phid for phid in unknown if phid.startswith("PHID-USER-")], _AT_ONCE):
            found = self._call("user.search", constraints={"phids": users})["data"]
            self._described |= {user["phid"]: user for user in found}
        for others in batched([phid for phid in unknown if not phid.startswith("PHID-USER-")], _AT_ONCE):
            self._described |= self._call("phid.query", phids=others) or {}  # PHP writes an empty map as a list
        self._described |= dict.fromkeys(set(unknown) - self._described.keys())
        return self._described

    def ping(self) -> bool:
        return "error_code" in self.json(self._post("conduit.ping", {}))

    def _call(self, method: str, **parameters: Any) -> Any:
        answer = self.json(self._post(method, parameters))
        if code := answer.get("error_code"):
            complaint = f"{self.base_url}api/{method} answered {code}: {answer.get('error_info')}"
            if code in _REFUSALS:
                raise Denied(f"{complaint}; " + ("check the token" if self.options.token else "it needs a token"))
            raise SourceError(complaint)
        return answer["result"]

    def _post(self, method: str, parameters: Json) -> Reply:
        return self.request(
            "POST", f"api/{method}", {"Content-Type": "application/x-www-form-urlencoded"}, _form(parameters)
        )


def _form(parameters: Json) -> bytes:
    return urlencode({"params": to_json(parameters), "output": "json", "__conduit__": "True"}).encode()
