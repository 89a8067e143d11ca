"""The front page of a Pipermail archive, or of Apache's mod_mbox: which volumes there are, and of what time."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urljoin

from tidings.model import Reply
from tidings.text import parse_html

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DOWNLOAD = re.compile(r"(?:^|/)(?P<name>[^/?#]+?)(?:\.txt(?:\.(?:gz|bz2|xz))?|\.(?:gz|bz2|xz))$", re.IGNORECASE)
_APACHE_MONTH = re.compile(r"(?P<file>(?:.*/)?(?P<name>\d{6})\.mbox)(?:/thread)?")
_PERIOD = re.compile(
    r"(?:Week-of-Mon-)?(?P<year>\d{4})(?:-(?P<month_name>[a-z]+)|q(?P<quarter>\d)|-?(?P<month>\d\d)(?P<day>\d\d)?)?",
    re.IGNORECASE,
)
_DAY = 86400


class Volume(NamedTuple):
    """The mail of one month, or of another period."""

    ends: float | None
    name: str
    download: str
    label: str
    """The text of its link, which tells its size roughly."""
    page: str | None


def volumes(index: Reply) -> list[Volume]:
    """Oldest first."""
    links = [(node.attributes["href"] or "", node.text()) for node in parse_html(index.body).css("a[href]")]
    targets = {target for target, _ in links}
    found = {}
    for target, label in reversed(links):
        if match := _APACHE_MONTH.fullmatch(target):
            file, page = match["file"], f"{match['file']}/thread"
        elif match := _DOWNLOAD.search(target):
            file, page = target, f"{target[: match.start('name')]}{match['name']}/thread.html"
        else:
            continue
        name, ends = match["name"], _end_of(match["name"])
        if ends is not None or page in targets:  # and not some text that the list's description links to
            with suppress(ValueError):  # it is no address
                page_url = urljoin(index.url, page) if page in targets else None
                found[name] = Volume(ends, name, urljoin(index.url, file), label, page_url)
    return sorted(found.values(), key=lambda volume: volume.ends or 0)


def is_archive(index: Reply) -> bool:
    """Even one that has no mail yet."""
    return bool(volumes(index) or re.search(rb"(?is)<(title|h1)>[^<]*archives|currently empty", index.body))


def _end_of(name: str) -> float | None:
    """A time by which the period has ended in every zone."""
    if match := _PERIOD.fullmatch(name):
        with suppress(ValueError):
            if match["month_name"]:
                month = _MONTHS.index(match["month_name"][:3].lower()) + 1
            else:
                month = int(match["month"] or 3 * int(match["quarter"] or 4))
            start = datetime(int(match["year"]), month, int(match["day"] or 1), tzinfo=UTC).timestamp()
            return start + (8 if match["day"] else 32) * _DAY
    return None
