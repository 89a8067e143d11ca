"""The Parliament's Open Data API, which lists the same documents and serves its own copies of them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urljoin

import msgspec
from msgspec import Struct

from tidings.errors import NotFound, SourceError
from tidings.retrievers.documents.client import SiteClient
from tidings.retrievers.documents.parliament import ParliamentRule
from tidings.retrievers.documents.places import is_the_parliaments

ROOT = "https://data.europarl.europa.eu/"
TIMEOUT_SECONDS = 150.0  # its listings can take two minutes
PAGE_SIZE = 200

_ANY_LANGUAGE = ("mul", "xl")  # roll calls, and debates in their speakers' languages


class _File(Struct):
    is_exemplified_by: str = ""


class _Translation(Struct):
    id: str = ""
    is_embodied_by: list[_File] = []


class _Work(Struct):
    id: str = ""
    document_date: str = ""
    is_realized_by: list[_Translation] = []


class _Answer(Struct):
    data: list[_Work]


class Copy(NamedTuple):
    url: str
    published: str


def root_for(base_url: str) -> str:
    """A mirror stands in for the API as well."""
    return ROOT if is_the_parliaments(base_url) else urljoin(base_url, "/")


class OpenData:
    def __init__(self, client: SiteClient) -> None:
        self._client = client
        self._root = root_for(client.base_url)
        self._lock = threading.Lock()
        # A document's languages and formats share one answer.
        self._answers: Callable[[str], Future[list[_Work]]] = lru_cache(16)(lambda path: Future())

    def sat(self, day: date) -> bool:
        return bool(self._works(f"meetings/MTG-PL-{day}"))

    def identifiers(self, collection: str, year: int) -> list[str]:
        found: dict[str, None] = {}
        offset = 0
        while page := self._works(collection, year=year, offset=offset, limit=PAGE_SIZE):
            if found.keys() >= (names := dict.fromkeys(work.id.rpartition("/")[2] for work in page)).keys():
                break
            found |= names
            offset += len(page)
        return list(found)

    def copy(self, rule: type[ParliamentRule], identifier: str) -> Copy:
        for work in self._shared(f"{rule.kind.collection}/{identifier}"):
            translations = {each.id.rpartition("/")[2].lower(): each for each in work.is_realized_by}
            for language in filter(translations.__contains__, (rule.language.lower(), *_ANY_LANGUAGE)):
                for file in translations[language].is_embodied_by:
                    if file.is_exemplified_by.lower().endswith(f".{rule.format}"):
                        return Copy(urljoin(self._root, file.is_exemplified_by), work.document_date)
        raise NotFound(f"the Open Data API has no {rule.format} of {identifier} in {rule.language}")

    def _shared(self, path: str) -> list[_Work]:
        with self._lock:
            answer = self._answers(path)
            is_mine = not (answer.running() or answer.done()) and answer.set_running_or_notify_cancel()
        if is_mine:
            try:
                answer.set_result(self._works(path))
            except Exception as error:
                answer.set_exception(error)
        return answer.result()

    def _works(self, path: str, **parameters: Any) -> list[_Work]:
        with suppress(NotFound):
            reply = self._client.get(f"{self._root}api/v2/{path}", {"format": "application/ld+json", **parameters})
            try:
                return msgspec.convert(self._client.json(reply), _Answer).data
            except msgspec.ValidationError as error:
                raise SourceError(f"{reply.url} did not answer as the Open Data API does: {error}") from None
        return []
