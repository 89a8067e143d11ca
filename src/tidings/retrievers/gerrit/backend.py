"""The retriever of changes under review."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from tidings.errors import NotFound, UsageError
from tidings.fetching import Backend
from tidings.fetching.addresses import host_and_path, host_name, is_web
from tidings.fetching.listing import Page, Place, Since, changes
from tidings.model import Event, Item, Json, Seen, Step
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.gerrit.client import GerritClient
from tidings.retrievers.gerrit.events import review_events
from tidings.retrievers.gerrit.options import GerritOptions
from tidings.retrievers.gerrit.reviews import review
from tidings.retrievers.records import members, sent_at
from tidings.retrievers.sight import Fate, withdrawals
from tidings.retrievers.sweeps import Sheet, Sweep, swept
from tidings.retrievers.walks import earliest
from tidings.times import epoch

# Gerrit lists the latest change first. Counting back from here makes that the order that `changes` walks in.
_END_OF_TIME = 2**33
_HOSTS = re.compile(r".+-review\.googlesource\.com|review\.opendev\.org|gerrit\..+")
_ADDRESS = re.compile(
    r"""(?P<server> https?://[^/?#]+ (?:/[\w-]+)?? ) /? (?:\#/)?
    (?P<page> (?<=/) (?:
        c/(?P<changed>.+?)/\+/.*
        | admin/(?:repos|projects)/(?P<managed>[^,]+).*
        | q/(?: (?:.*[+ ])? (?:project|repo):"? (?P<sought>[^+ ",]+) )?.*
        | dashboard/.*
    ))?""",
    re.VERBOSE | re.IGNORECASE,
)


class Gerrit(Backend[GerritOptions, Sweep]):
    """The changes under review on a Gerrit server, or in one of its projects."""

    categories = ("review",)
    full_every = "30d"

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if is_web(self.options.hostname):
            found = self.options_for(self.options.hostname)
            chosen = {name: getattr(self.options, name) for name in ("url", "project") if getattr(self.options, name)}
            self.options = replace(self.options, **found | chosen)

    @property
    def location(self) -> str:
        return (self.options.url or f"https://{self.options.hostname}").rstrip("/")

    @cached_property
    def _client(self) -> GerritClient:
        prefix = "a/" if self.options.password or self.options.token else ""
        return GerritClient(f"{self.location}/{prefix}", self.options, self.context)

    @classmethod
    def options_for(cls, url: str) -> Json:
        if not (match := _ADDRESS.fullmatch(unquote(unquote(url)))):  # its pages escape a slash twice
            raise UsageError(f"{url} is not like https://review.example.org/q/project:name")
        project = match["changed"] or match["managed"] or match["sought"]
        return {"hostname": host_name(url), "url": match["server"], "project": project}

    @classmethod
    def claims(cls, url: str) -> bool:
        (host, path), match = host_and_path(url), _ADDRESS.fullmatch(unquote(url))
        return bool(match and (match["changed"] or (_HOSTS.fullmatch(host) and (match["page"] or not path))))

    def answers(self) -> bool:
        return self._client.is_gerrit()

    def poll(self, checkpoint: Sweep | None) -> Iterator[Step]:
        if not checkpoint:
            self._client.confirm_project()
        backlog, read = Backlog(self, _identified), partial(self._client.each, self._steps)
        yield from swept(checkpoint or Sweep(earliest(self)), self._sheets, _updated, backlog.guarding(read))
        yield from backlog.retried(read)
        yield from withdrawals(self, self._fate)

    def _sheets(self, sweep: Sweep) -> Iterator[Sheet]:
        listed_at = self.context.now

        def ask(place: Place) -> Page:
            nonlocal listed_at
            reply = self._client.changes(sweep.since, place.since and _END_OF_TIME - place.since, place.offset)
            found, listed_at = members(self._client, reply), sent_at(self._client, reply)
            return Page(found, bool(found and found[-1].pop("_more_changes", False)))

        start = msgspec.convert(sweep.place, Since | None)
        for found, reached in changes(start, ask, _age, now=_END_OF_TIME, lag=0):
            yield Sheet(found, None if reached.unsettled is None else msgspec.to_builtins(reached), listed_at)

    def _steps(self, change: Json) -> list[Step]:
        if change["_number"] in (self.options.blacklist_ids or ()):
            return []
        try:
            return [self.item(review(self.location, change, self._client.inline_comments(change)))]
        except NotFound:
            if self._client.is_missing(change["_number"], change["project"], change["branch"]):
                return []
            raise

    def _fate(self, data: Json) -> Fate:
        """Gerrit answers alike for what is deleted and what is hidden, but it deletes no merged change."""
        if data.get("private") or data["status"] == "MERGED":
            return "kept"
        return "missing" if self._client.is_missing(data["number"], data["project"], data["branch"]) else "kept"

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["number"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return float(data["lastUpdated"])

    def search_fields(self, data: Json) -> Json:
        return {"project_name": data["project"], "review_hash": data["id"]}

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return review_events(item)


def _identified(change: Json) -> tuple[str, Seen]:
    return f"change {change.get('_number')}", Seen("review", str(change.get("_number")))


def _updated(change: Json) -> float:
    return epoch(change["updated"])


def _age(change: Json) -> float:
    return _END_OF_TIME - _updated(change)
