"""What trackers and wikis have in common: each is a site with an address and an API below it."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from tidings.errors import SourceError, UsageError
from tidings.fetching import Context, WebOptions
from tidings.fetching.addresses import host_and_path, is_web
from tidings.fetching.client import Client
from tidings.model import Found, Json
from tidings.text import diff

_FILE = re.compile(r"/.*\.(?:git|html?|xml|rss|atom|json|pdf|txt|mbox|gz|zip)$", re.IGNORECASE)
_FEED = re.compile(r"[?&](?:feed|ctype)=(?:atom|rss)")


class SiteClient(Client):
    """Takes addresses as relative to the site's folder."""

    def __init__(self, url: str, options: WebOptions, context: Context) -> None:
        super().__init__(url.rstrip("/") + "/", options, context)

    def get_with(self, member: str, url: str, params: Mapping[str, Any] | None = None) -> Json:
        """A JSON object that has this member, as another kind of site's would not."""
        reply = self.get(url, params)
        answer = self.json(reply)
        if not isinstance(answer, dict) or member not in answer:
            raise SourceError(f"{reply.url.partition('?')[0]} sent no {member}; check the address and the type")
        return answer


def split_address(url: str, own_pages: str) -> tuple[str, str]:
    """The site's address and the rest, of an address from a browser. `own_pages` matches where the rest begins."""
    if is_web(url) and not _FEED.search(url):
        host, _, path = url.partition("#")[0].partition("://")[2].partition("/")
        root = re.split(rf"/(?:{own_pages})(?=[/?]|$)", f"/{path}", maxsplit=1)[0]
        if "?" not in root and not _FILE.match(root):
            site = f"{url.partition('://')[0]}://{host}{root}".rstrip("/")
            return site, unquote(url[len(site) :])
    raise UsageError(f"{url} is not the web address of such a site")


def source_at(type: str, site: str, page: str = "", name: str | None = None) -> Found:
    """The source under one address and a telling name, whichever of its pages was pasted."""
    return Found(type, site + (page if name else ""), name or realm(site).removeprefix("www."))


def realm(url: str) -> str:
    return host_and_path(url)[0]


def field_change(name: str, old: object, new: object) -> str:
    """A line such as `priority: Low → High`, or the diff of a longer text."""
    before, after = ("" if value is None else str(value) for value in (old, new))
    if "\n" in before + after:
        return f"{name}:\n{diff(before, after)}"
    return f"{name}: {before or '(none)'} → {after or '(none)'}"
