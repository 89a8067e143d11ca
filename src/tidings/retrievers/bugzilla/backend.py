"""The retriever of a site's or a product's bugs."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import batched, chain
from urllib.parse import parse_qs, urlencode, urlsplit

from tidings.fetching import Backend
from tidings.fetching.addresses import is_web
from tidings.fetching.listing import Since, looking_again
from tidings.model import Checkpoint, Event, Found, Item, Json, Seen, Step, Withdrawal
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.bugzilla.client import BugzillaClient
from tidings.retrievers.bugzilla.events import bug_events
from tidings.retrievers.bugzilla.options import BugzillaOptions
from tidings.retrievers.sites import (
    source_at,
    split_address,
)
from tidings.retrievers.walks import changes_in_window
from tidings.times import epoch

_OWN_PAGES = r"(?:show_bug|buglist|describecomponents|enter_bug)\.cgi"
_IDS_AT_ONCE = 500  # the address stays within the 8 KB that web servers take


class BugzillaCheckpoint(Checkpoint, frozen=True):
    since: Since
    longest_page: int = 0
    bearer: bool = False


class BugzillaREST(Backend[BugzillaOptions, BugzillaCheckpoint]):
    """The bugs of a Bugzilla site or product, with their comments, history and attachments."""

    categories = ("bug",)
    full_every = "30d"

    @classmethod
    def claims(cls, url: str) -> bool:
        return is_web(url) and bool(re.search(f"/{_OWN_PAGES}", url)) and "ctype=" not in url

    @classmethod
    def options_for(cls, url: str) -> Json:
        site, query = split_address(url, rf"{_OWN_PAGES}|(?:index|query)\.cgi|rest")[0], parse_qs(urlsplit(url).query)
        named = {name: query[name][0] for name in ("product", "component") if len(query.get(name, ())) == 1}
        return {"url": site, **named}

    def answers(self) -> bool:
        return list(self._client.get_json("rest/version")) == ["version"]

    def parts(self) -> list[Found]:
        named = {name: value for name in ("product", "component") if (value := getattr(self.options, name))}
        return [source_at("bugzillarest", self.origin, f"/buglist.cgi?{urlencode(named)}", "-".join(named.values()))]

    @cached_property
    def _client(self) -> BugzillaClient:
        return BugzillaClient(self.origin, self.options, self.context)

    def poll(self, checkpoint: BugzillaCheckpoint | None) -> Iterator[Step]:
        client = self._client
        if checkpoint:
            client.longest_page, client.bearer = checkpoint.longest_page, checkpoint.bearer
        start = checkpoint.since if checkpoint else None
        backlog = Backlog(self, _identified)
        for bugs, since in changes_in_window(self, start, client.bugs, self.metadata_updated_on):
            if not client.longest_page and not checkpoint:
                client.confirm_product()
            for group in batched(bugs, _IDS_AT_ONCE):
                yield from chain.from_iterable(backlog.guarding(self._read)(list(group)))
            yield BugzillaCheckpoint(looking_again(since, self.context.now), client.longest_page, client.bearer)
        yield from backlog.retried(self._read)
        for item in self.vanished():
            if client.has_left(item.data["id"]):
                yield Withdrawal(item.category, item.key)

    def _read(self, bugs: list[Json]) -> Iterator[list[Step]]:
        parts = self._client.parts([bug["id"] for bug in bugs if "id" in bug])
        for bug in bugs:
            if all(bug.get("id") in found for found in parts.values()):
                yield list(self.items([bug | {part: found[bug["id"]] for part, found in parts.items()}]))
            else:  # it was deleted or hidden a moment ago, or it is odd and will be set aside
                yield [] if "id" in bug else list(self.items([bug]))

    @staticmethod
    def metadata_id(data: Json) -> str:
        return str(data["id"])

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return epoch(data["last_change_time"])

    def search_fields(self, data: Json) -> Json:
        return {"product": data["product"], "component": data["component"]}

    def stable(self, item: Item) -> object:
        # Each reply has a new update_token.
        return {name: value for name, value in item.data.items() if not name.endswith(("_detail", "_token", "votes"))}

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return bug_events(item)


class Bugzilla(BugzillaREST):
    """The same as bugzillarest, for calls that name Perceval's older backend."""

    def answers(self) -> bool:
        return False

    def parts(self) -> list[Found]:
        return []


def _identified(bug: Json) -> tuple[str, Seen]:
    return f"bug {bug.get('id')}", Seen("bug", str(bug.get("id")))
