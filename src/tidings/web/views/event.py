"""One event in full, within a timeline or on a page of its own."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

from litestar import Response, get
from litestar.exceptions import NotFoundException
from markupsafe import Markup
from sqlalchemy import Connection

from tidings import text
from tidings.store import browsing, links, references
from tidings.store.browsing import Stored
from tidings.store.encoding import content_id
from tidings.web import prose
from tidings.web.parameters import query_pairs
from tidings.web.rendering import html, render
from tidings.web.view import Asked, Values, View
from tidings.web.views import code, documents
from tidings.web.visit import Visit

PANELS: list[Callable[[Connection, Stored], Markup | None]] = [code.complexity_panel, documents.panel]
"""Each may add a section below an event's text. `browsing.item_key` gives a commit's hash."""

_MOST_CHARACTERS = 500_000
_MOST_LISTED = 300
_MOST_RESOLVED = 20
_MOST_RELATED = 20
_THREAD_REACH = 3, 30  # events on either side, within a timeline and on the event's own page
_VERSIONS = 10
_FIELDS_SHOWN = 20
_FIELD_CHARACTERS = 20_000


class Version(NamedTuple):
    """What one version of an item changed: each field with its diff, and how many more there are."""

    time: float
    fields: list[tuple[str, Markup]]
    more: int


def _values(db: Connection, asked: Asked, whole: bool = True) -> Values:
    row = browsing.by_id(db, bytes.fromhex(asked.one("id"))) if re.fullmatch("[0-9a-f]{32}", asked.one("id")) else None
    if row is None:
        raise NotFoundException("There is no such event. It may have been withdrawn.")
    event = row.event
    message, changed = event.content[:_MOST_CHARACTERS], list[prose.ChangedFile]()
    files = {each.name: each for each in event.artifacts if each.kind == "file"}
    if event.type in references.COMMITS and files:
        message, changed = prose.split_files(message)
    first_line, _, rest = message.partition("\n")
    addresses, referred = _referred(db, row)
    subject = next((each for each in event.artifacts if each.kind != "file"), None)
    others = browsing.behind(db, [content_id(each) for each in event.participants[:_MOST_LISTED]])
    listed = changed or [prose.ChangedFile("", None, name, None, None) for name in files]
    return {
        "row": row,
        "whole": whole,
        # The heading already shows a title of ordinary length.
        "body": prose.marked_up(rest if first_line == event.title[:300] == event.title else message, addresses),
        "commit": _commit(db, row),
        "files": [(each, files.get(each.name)) for each in listed[:_MOST_LISTED]],
        "participants": [who for who in dict.fromkeys(others.values()) if not who.bot and who != row.who],
        "is_cut": len(event.content) > _MOST_CHARACTERS or max(len(listed), len(event.participants)) > _MOST_LISTED,
        "subject": subject,
        "thread": browsing.around(db, row, content_id(subject), _THREAD_REACH[whole]) if subject else [],
        "referred": referred,
        "referring": links.referring_to(db, row)[:_MOST_RELATED],
        "panels": list(filter(None, (panel(db, row) for panel in PANELS))),
        "version_count": (count := browsing.version_count(db, row.item_id)),
        "versions": _versions(db, row) if whole and count > 1 else [],
    }


def _commit(db: Connection, row: Stored) -> str | None:
    if row.event.type not in references.COMMITS:
        return None
    key = browsing.item_key(db, row.item_id)
    return key[:10] if row.event.type == "GIT_COMMIT" else f"r{key}"


def _referred(db: Connection, row: Stored) -> tuple[dict[str, str], list[tuple[Stored, str]]]:
    """The address for each of the event's references that means something, and the events that stand for them."""
    resolver, written = links.Resolver(db), list(references.written_in(row.event))
    wanted = sorted(
        dict.fromkeys(each for _, each in written), key=lambda each: each.kind in ("address", "page", "login")
    )
    targets = {each: target for each in wanted[:_MOST_RESOLVED] if (target := resolver.resolve(each, row))}
    firsts = browsing.first_events(db, [each.artifact_id for each in targets.values() if each.artifact_id])
    found = {
        each.position: each for each in browsing.at(db, [each.position for each in targets.values() if each.position])
    }
    meant: dict[references.Reference, tuple[Stored, str]] = {}
    for reference, (artifact_id, position) in targets.items():
        other = firsts.get(artifact_id) if artifact_id else found.get(position or 0)
        if other and other.item_id != row.item_id:
            meant[reference] = other, f"artifact?id={artifact_id:016x}" if artifact_id else f"event?id={other.id}"
    addresses = {words: meant[each][1] for words, each in written if each in meant and "://" not in words}
    listed: dict[str, tuple[Stored, str]] = {}
    for other, to in meant.values():
        listed.setdefault(other.id, (other, to))
    return addresses, list(listed.values())


def _versions(db: Connection, row: Stored) -> list[Version]:
    stored = [
        (item.get("updated_on"), dict(_fields(item.data))) for item in browsing.versions(db, row.item_id, _VERSIONS + 1)
    ]
    versions = []
    for (time, new), (_, old) in pairwise(stored):
        names = [name for name in new | old if new.get(name) != old.get(name)]
        diffs = ((name, *(each.get(name, "")[:_FIELD_CHARACTERS] for each in (old, new))) for name in names)
        fields = [
            (name, prose.diff(text.diff(before, after).split("\n")[1:]))
            for name, before, after in islice(diffs, _FIELDS_SHOWN)
        ]
        versions.append(Version(time or row.event.time, fields, len(names) - len(fields)))
    return versions


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """An item's texts and numbers by path. What has an id goes by it, since one deleted comment renumbers the rest."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _fields(member, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for number, member in enumerate(value):
            yield from _fields(member, f"{path}[{member.get('id', number) if isinstance(member, dict) else number}]")
    elif value not in (None, ""):
        yield path, str(value)


@get("/page/event")
async def detail(request: Visit) -> Response[str]:
    return html(await request.site.reader.read(_detail, Asked(query_pairs(request))))


def _detail(db: Connection, asked: Asked) -> str:
    return render("detail.html", **_values(db, asked, whole=False))


VIEW = View("event", _values, refresh_seconds=5)
ROUTES = [detail]
