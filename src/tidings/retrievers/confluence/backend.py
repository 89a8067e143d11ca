"""The retriever of the versions of pages, and of their moves and deletions."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.errors import MALFORMED
from tidings.fetching import Backend
from tidings.fetching.addresses import host_and_path, is_web
from tidings.model import Checkpoint, Event, Found, Item, Json, Seen, SetAside, Step, Withdrawal
from tidings.retrievers.atlassian import is_cloud_address
from tidings.retrievers.backlog import Backlog
from tidings.retrievers.confluence.client import ConfluenceClient
from tidings.retrievers.confluence.events import version_events
from tidings.retrievers.confluence.options import ConfluenceOptions
from tidings.retrievers.confluence.versions import id_of, is_older, on_cloud, on_data_center, text_of, time_of
from tidings.retrievers.sites import source_at, split_address
from tidings.retrievers.sweeps import Sweep, swept
from tidings.retrievers.walks import earliest
from tidings.retrievers.wikis import renaming
from tidings.text import diff, to_json
from tidings.times import iso

_OWN_PAGES = r"spaces|display|pages|x|(?:dashboard|index)\.action"
_SPACE = re.compile(r"^/(?:spaces|display)/([^/?#.]+|~[^/?#]+)(?:[/?#]|$)|[?&](?:spaceKey|key)=([^&#]+)")
_INDEX_LAG = 600
_TRASH_EVERY = 3600  # it cannot be asked what is new in it


class ConfluenceCheckpoint(Checkpoint, frozen=True):
    cloud: bool
    sweep: Sweep
    depth: float
    """How far back a changed page's versions are read. It stays behind the sweep after one of several listings, since a
    page that was edited before its turn came moved to the front, where the sweep had already been."""
    trash_read: float = 0


class Known(Struct, frozen=True, array_like=True):
    """What is remembered of a page, since neither a move nor a deletion makes a version."""

    version: int
    parent: str
    path: str


class Confluence(Backend[ConfluenceOptions, ConfluenceCheckpoint]):
    """Each version of the pages, blog posts, comments and attachments of a Confluence site or space."""

    categories = ("historical content",)
    full_every = "30d"

    @classmethod
    def claims(cls, url: str) -> bool:
        path = f"/{host_and_path(url)[1]}"
        return is_web(url) and (path.startswith("/wiki") if is_cloud_address(url) else "/viewpage.action" in path)

    @classmethod
    def options_for(cls, url: str) -> Json:
        site, rest = split_address(url, _OWN_PAGES)
        space = _SPACE.search(rest)
        site = f"https://{host_and_path(url)[0]}/wiki" if is_cloud_address(url) else site
        return {"url": site, "spaces": space and [space[1] or space[2]]}

    def answers(self) -> bool:
        return {"results", "_links"} <= set(self._client.get_json("rest/api/space?limit=1"))

    def parts(self) -> list[Found]:
        space, *others = self.options.spaces or [""]
        return [source_at("confluence", self.origin, f"/spaces/{space}", None if others else space)]

    @cached_property
    def _client(self) -> ConfluenceClient:
        return ConfluenceClient(self.origin, self.options, self.context)

    def poll(self, checkpoint: ConfluenceCheckpoint | None) -> Iterator[Step]:
        client, start, backlog = self._client, earliest(self), Backlog(self, _identified)
        reached = checkpoint or self._beginning(start)

        def read(contents: list[Json]) -> Iterator[Iterable[Step]]:
            if not (checkpoint or contents) and reached.sweep == Sweep(start):
                client.confirm_access()
            histories = backlog.guarding(partial(self._histories, reached.cloud, reached.depth))(contents)
            return map(chain, histories, map(self._move, contents))

        for step in swept(reached.sweep, client.search, time_of, read, lag=_INDEX_LAG):
            if isinstance(step, Sweep):
                took_one_listing = step.unsettled is None and reached.sweep.place is None
                reached = replace(reached, sweep=step, depth=step.since if took_one_listing else reached.depth)
            yield reached if isinstance(step, Sweep) else step
        yield from backlog.retried(partial(self._histories, reached.cloud, start))
        if self.context.now - reached.trash_read >= _TRASH_EVERY:
            for content in client.trash(reached.cloud):
                yield from self._deletion(content)
            yield replace(reached, trash_read=self.context.now)
        for item in self.vanished():
            # A page that is merely not found may have been closed to this account.
            if "happened" not in item.data and self.context.memory.get(f"trashed {item.data['id']}"):
                yield Withdrawal(item.category, item.key)

    def _beginning(self, start: float) -> ConfluenceCheckpoint:
        """The trash matters only for pages that were read before."""
        is_first_read = not any(self.context.memory.keys(self.category))
        trash_read = self.context.now if is_first_read else 0
        return ConfluenceCheckpoint(self._client.is_cloud(), Sweep(start), start, trash_read)

    def _histories(self, cloud: bool, depth: float, contents: list[Json]) -> Iterator[Iterable[Step]]:
        histories = (on_cloud if cloud else on_data_center)(self._client, contents, depth)
        for content, versions in zip(contents, histories, strict=True):
            yield self._versions(content, versions, depth)

    def _versions(self, content: Json, versions: Iterable[Json], since: float) -> Iterator[Step]:
        place = {"ancestors": content.get("ancestors", []), "content_url": self._link(content)}
        title, text = None, ""
        for version in versions:
            old_title, old_text, title, text = title, text, version.get("title", ""), text_of(version)
            if not is_older(version, since):
                yield from self.items([version | place], diff=diff(old_text, text), old_title=old_title)
        if title is None:
            yield SetAside(f"content {content['id']}", "the search lists it, but its versions are not found")

    def _move(self, content: Json) -> Iterator[Step]:
        """Remember where a page is, and tell if it was elsewhere."""
        if not _is_whole(content) or content["type"] not in ("page", "blogpost"):
            return
        above = [content.get("space") or {}, *content.get("ancestors", ())]
        path = "/".join(each.get("key") or each.get("title", "…") for each in above)
        before, now = self._known(content["id"]), Known(content["version"]["number"], str(above[-1].get("id")), path)
        if before and before.parent != now.parent:
            moved = renaming(*(f"{place.path}/{content['title']}" for place in (before, now)))
            yield self._happening(content, now, "move", moved)
        if before != now:
            self.context.memory.put(f"page {content['id']}", to_json(now))
        if self.context.memory.get(f"trashed {content['id']}"):
            self.context.memory.put(f"trashed {content['id']}", b"")

    def _deletion(self, content: Json) -> Iterator[Step]:
        mark = f"trashed {content['id']}"
        if (known := self._known(content["id"])) and not self.context.memory.get(mark):
            yield self._happening(content, known, "delete", "")
            self.context.memory.put(mark, b"yes")

    def _known(self, content_id: str) -> Known | None:
        stored = self.context.memory.get(f"page {content_id}")
        return msgspec.json.decode(stored, type=Known) if stored else None

    def _happening(self, content: Json, known: Known, action: str, text: str) -> Item:
        """An item for what Confluence keeps no record of. It has no author, and is dated when it was noticed."""
        data = {name: content.get(name) for name in ("id", "title")} | {"happened": action, "text": text}
        data |= {
            "version": {"number": known.version, "when": iso(self.context.now)},
            "content_url": self._link(content),
        }
        return self.item(data, key=f"{content['id']} {action} {self.context.now}")

    def _link(self, content: Json) -> str:
        return self.origin.rstrip("/") + str(content.get("_links", {}).get("webui", ""))

    @staticmethod
    def metadata_id(data: Json) -> str:
        return id_of(data)

    @staticmethod
    def metadata_updated_on(data: Json) -> float:
        return time_of(data)

    def search_fields(self, data: Json) -> Json:
        ancestors = [ancestor["id"] for ancestor in data.get("ancestors", ())]
        return {"ancestor_ids": ancestors, "content_id": data["id"], "version_number": data["version"]["number"]}

    def stable(self, item: Item) -> object:
        # The rest tells of the page as it is today.
        return [item["updated_on"], item.data["version"].get("message"), item.hints.get("diff")]

    def events(self, item: Item, previous: Item | None) -> Iterable[Event]:
        return version_events(item)


def _identified(content: Json) -> tuple[str, Seen]:
    return f"content {content.get('id')}", Seen(Confluence.categories[0], id_of(content) if _is_whole(content) else "")


def _is_whole(content: Json) -> bool:
    try:
        return bool(id_of(content) and content["type"])
    except MALFORMED:
        return False
