"""Talking to the search engine, with only the calls that OpenSearch and Elasticsearch share."""

import logging
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from tidings.credentials import conceal, split_credentials
from tidings.errors import TidingsError, UsageError, missing_extra
from tidings.model import Json
from tidings.outputs.index import mappings

try:
    from opensearchpy import NotFoundError, OpenSearch, TransportError
except ImportError:
    raise missing_extra("search", "A search index") from None

KINDS = ("items", "events")

_DEFAULT_NAME = "tidings"
_INDEX_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,199}")
_BULK_BYTES = 8 << 20
_HARMLESS = frozenset({200, 201, 409})  # the last says that a newer version is there
_ITS_OWN_FAULT = frozenset({400, 413})

logging.getLogger("opensearch").setLevel(logging.CRITICAL)  # each failure is raised as well


class Index(NamedTuple):
    name: str
    uuid: str


class Action(NamedTuple):
    """Write a document, or delete it if there is none."""

    id: str
    document: bytes | None


class SearchEngine:
    """Readers use two aliases, `NAME` for items and `NAME-events`. Numbered indexes stand behind them."""

    def __init__(self, url: str, overrides: Mapping[str, Json], ca_file: str | None, api_key: str | None) -> None:
        bare, credentials = split_credentials(url)
        conceal(filter(None, (credentials.get("password"), api_key)))
        parts = re.fullmatch(r"(https?://[^/?#]+(?:/[^?#]+(?=/[^/]))?)(?:/([^/?#]*))?/?", bare, re.IGNORECASE)
        if not parts or not _INDEX_NAME.fullmatch(name := unquote(parts[2] or _DEFAULT_NAME)):
            raise UsageError(
                "an index is written like https://user:password@host:9200/name, with its name in lower case"
            )
        self.server, self.name = parts[1], name
        self._overrides = overrides
        settings: Json = {
            "timeout": 60,
            "max_retries": 0,
            "headers": {"Authorization": f"ApiKey {api_key}"} if api_key else {},
        }
        if credentials:
            settings["http_auth"] = credentials.get("username", ""), credentials.get("password", "")
        if self.server.lower().startswith("https"):
            try:
                settings["ssl_context"] = ssl.create_default_context(cafile=ca_file)
            except OSError as error:
                raise UsageError(f"cannot read certificates from {ca_file}: {error.strerror}") from None
        # The client would take a missing port for 9200, where any browser would take 80.
        self._client = OpenSearch(re.sub(r"^(http://(?:\[.*?\]|[^/:]+))(?=/|$)", r"\1:80", self.server), **settings)

    def alias(self, kind: str) -> str:
        return self.name if kind == "items" else f"{self.name}-{kind}"

    def current(self, kind: str) -> Index | None:
        """The index behind an alias."""
        with self._explained(), suppress(NotFoundError):
            found = self._client.indices.get_settings(index=self.alias(kind), name="index.uuid")
            if len(found) > 1 or self.alias(kind) in found:
                raise TidingsError(
                    f"{self.server} has an index {self.alias(kind)} that is not Tidings'; choose another name"
                )
            return next((Index(name, about["settings"]["index"]["uuid"]) for name, about in found.items()), None)
        return None

    def create_next(self, kind: str) -> Index:
        with self._explained():
            number = max((int(name[-6:]) for name in self._numbered(kind)), default=0) + 1
            name = f"{self.name}-{kind}-{number:06}"
            self._client.indices.create(index=name, body=mappings.definition(kind, self._overrides.get(kind, {})))
            settings = self._client.indices.get_settings(index=name, name="index.uuid")
        return Index(name, settings[name]["settings"]["index"]["uuid"])

    def publish(self, kind: str, index: Index) -> None:
        """Point the alias at an index, in one step."""
        with self._explained():
            self._client.indices.refresh(index=index.name)
            former = self.current(kind)
            actions = [{"remove": {"index": former.name, "alias": self.alias(kind)}}] if former else []
            actions.append({"add": {"index": index.name, "alias": self.alias(kind)}})
            self._client.indices.update_aliases(body={"actions": actions})

    def drop_unpublished(self, kind: str) -> Index | None:
        """Returns the one that stays."""
        with self._explained():
            current = self.current(kind)
            for name in set(self._numbered(kind)) - {current and current.name}:
                self._client.indices.delete(index=name)
        return current

    def write(self, target: str, actions: Sequence[Action], version: int) -> dict[str, str]:
        """Carry out actions, unless a later `version` is there. Returns why any were turned down for good."""
        lines = [
            b'{"%b":{"_id":"%b","version":%d,"version_type":"external_gte"}}\n%b'
            % (
                (b"delete", id.encode(), version, b"")
                if body is None
                else (b"index", id.encode(), version, body + b"\n")
            )
            for id, body in actions
        ]
        with self._explained():
            return self._bulk(target, [action.id for action in actions], lines) if actions else {}

    def delete_source(self, target: str, source: str, before: int) -> None:
        query = {"bool": {"filter": [{"term": {"source": source}}, {"range": {"position": {"lt": before}}}]}}
        with self._explained():
            self._client.indices.refresh(index=target)
            self._client.delete_by_query(index=target, body={"query": query}, conflicts="proceed")

    def _bulk(self, target: str, ids: Sequence[str], lines: Sequence[bytes]) -> dict[str, str]:
        if len(lines) == 1 or sum(map(len, lines)) <= _BULK_BYTES:
            try:
                # If the alias is gone, writing to it must not make an index of that name.
                must_exist = "true" if target in map(self.alias, KINDS) else "false"
                parameters = {"require_alias": must_exist, "filter_path": "items.*.error,items.*.status"}
                return _refusals(ids, self._client.bulk(index=target, body=b"".join(lines), params=parameters)["items"])
            except TransportError as error:
                if error.status_code != 413:
                    raise
                if len(lines) == 1:
                    return {ids[0]: "it is larger than the engine takes"}
        half = len(lines) // 2
        return self._bulk(target, ids[:half], lines[:half]) | self._bulk(target, ids[half:], lines[half:])

    def _numbered(self, kind: str) -> list[str]:
        names = self._client.indices.get_settings(index=f"{self.name}-{kind}-*", name="index.uuid")
        return [name for name in names if re.fullmatch(rf"{re.escape(self.name)}-{kind}-\d{{6}}", name)]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TransportError as error:
            if error.status_code in (401, 403) and not isinstance(error.info, dict):
                raise TidingsError(f"{self.server} answered {error.status_code}; check the credentials") from None
            cause = (
                error
                if isinstance(error.status_code, int)
                else re.sub(r"<.*?>: |\w+Connection\(.*?\): ", "", error.error)
            )
            raise TidingsError(f"the search index at {self.server} failed: {cause}") from None


def _refusals(ids: Sequence[str], results: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    refused = {}
    for document, result in zip(ids, results, strict=True):
        (outcome,) = result.values()
        if "error" in outcome and outcome["status"] not in _HARMLESS:
            reason = f"{outcome['error'].get('type')}: {outcome['error'].get('reason')}"
            if outcome["status"] not in _ITS_OWN_FAULT or "index_closed" in reason:
                raise TidingsError(f"the search index takes no documents for now ({reason})")
            refused[document] = reason
    return refused
