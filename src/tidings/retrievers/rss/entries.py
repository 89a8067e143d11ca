"""Reading one feed entry, as feedparser gives it."""

import calendar
from contextlib import suppress
from urllib.parse import urljoin

from tidings.fetching.addresses import is_web
from tidings.model import Json
from tidings.retrievers.dates import parse_date
from tidings.text import html_to_text, one_line

_LONGEST_MADE_TITLE = 100


def substance(entry: Json) -> object:
    """What an author edits. Comment counts and time stamps change by themselves."""
    bodies = [part.get("value") for part in entry.get("content", ())]
    tags = [tag.get("term") for tag in entry.get("tags", ())]
    enclosures = [link.get("href") for link in entry.get("links", ()) if link.get("rel") == "enclosure"]
    return [
        *(entry.get(field) for field in ("title", "link", "author", "summary", "published")),
        bodies,
        tags,
        enclosures,
    ]


def time_of(entry: Json) -> float | None:
    for field in ("published", "updated", "created"):
        written, parsed = entry.get(field) or "", entry.get(f"{field}_parsed")
        if written and (time := parse_date(written)) is not None:
            return time
        if parsed and not written.isascii():  # feedparser reads Korean and Greek, but makes dates up from odd digits
            with suppress(ValueError):
                return float(calendar.timegm(tuple(parsed)))
    return None


def text_of(entry: Json) -> str:
    parts = [*entry.get("content", ()), entry.get("summary_detail") or {"value": entry.get("summary", "")}]
    return max((_plain(part) for part in parts), key=len)


def title_of(entry: Json, text: str) -> str:
    title = _plain(entry.get("title_detail") or {"value": entry.get("title", "")})
    start = one_line(text[:1000])
    return one_line(title) or (
        start if len(start) <= _LONGEST_MADE_TITLE else f"{start[:_LONGEST_MADE_TITLE].rstrip()}…"
    )


def _plain(part: Json) -> str:
    value = part.get("value", "")
    return html_to_text(value) if "html" in part.get("type", "") else str(value).strip()


def link_of(entry: Json, base: str) -> str | None:
    """Only a web address counts. Any guid shows up as a link too, and must not be taken for a relative one."""
    link = entry.get("link", "").strip()
    if not link or (entry.get("guidislink") and link == entry.get("id") and not is_web(link)):
        return None
    with suppress(ValueError):
        link = urljoin(base, link)
        return link if is_web(link) else None
    return None


def author_of(detail: Json, written: str | None) -> tuple[str | None, str | None]:
    """The name and the address."""
    name, email = detail.get("name"), detail.get("email")
    return one_line(name or ("" if email else written or "")) or None, email or None
