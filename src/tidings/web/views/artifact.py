"""One file, issue, page or thread: all that is about it, and who works on it."""

import time
from collections.abc import Iterable

from litestar.exceptions import NotFoundException
from sqlalchemy import Connection

from tidings.model import Artifact
from tidings.store import activity, browsing, contributors, renames
from tidings.store.encoding import content_id
from tidings.store.links import Story
from tidings.store.references import TICKETS
from tidings.store.selection import Selection
from tidings.store.tallies import day_of, month_of
from tidings.web import charts, wording
from tidings.web.view import Asked, Values, View

_EVENTS_COUNTED = 1000
_PEOPLE_LISTED = 12
_STATES = {
    f"{ticket}_{action}": state
    for ticket in ("ISSUE", "PULL_REQUEST")
    for action, state in {"OPENED": "Open", "REOPENED": "Open", "CLOSED": "Closed"}.items()
}


def titled(db: Connection, artifacts: Iterable[Artifact]) -> list[tuple[Artifact, str]]:
    """Each artifact with its first event's title, where its name does not say enough."""
    listed = list(artifacts)
    wanted = [content_id(each) for each in listed if each.kind in TICKETS or wording.is_nameless(each)]
    firsts = browsing.first_events(db, wanted)
    return [(each, row.event.title if (row := firsts.get(content_id(each))) else "") for each in listed]


def busiest(db: Connection, selection: Selection, most_events: int, limit: int) -> list[tuple[Artifact, str, int]]:
    """With their titles, and how many of the events touch them."""
    totals = activity.busiest(db, selection, most_events, limit)
    return [(each, title, totals[each]) for each, title in titled(db, totals)]


def _find(db: Connection, asked: Asked) -> tuple[int, Artifact, list[renames.Stint]]:
    for artifact_id, artifact in browsing.named(db, asked.artifact_ids("id")[:1]).items():
        stints = [renames.Stint(artifact_id)] if artifact.kind in TICKETS else renames.history(db, [artifact_id])
        return artifact_id, artifact, stints
    raise NotFoundException("There is no such artifact. Its source may have been purged.")


def _listing(db: Connection, asked: Asked) -> Story:
    _, artifact, stints = asked.once(db, _find)
    return Story.of(db, artifact, stints)


def _values(db: Connection, asked: Asked) -> Values:
    artifact_id, artifact, stints = asked.once(db, _find)
    months, worker_count, workers, is_cut = contributors.work_on(db, stints, _EVENTS_COUNTED, _PEOPLE_LISTED)
    now = month_of(day_of(time.time()))
    last = max((month for month in months if month <= now), default=now)
    first = None if artifact.kind == "file" else browsing.first_events(db, [artifact_id]).get(artifact_id)
    return {
        "artifact": artifact,
        "key": f"{artifact_id:016x}",
        "first_event": first and first.event,
        "state": _state(db, artifact_id) if artifact.kind in TICKETS else None,
        "former_names": list(dict.fromkeys(each.former_name for each in stints if each.former_name)),
        "successor": None if artifact.kind in TICKETS else renames.successor(db, artifact_id),
        "total": months.total(),
        "is_cut": is_cut,
        "chart": len(months) > 1
        and charts.over_time("month", min(last - 11, *months), last, [(at, "", n) for at, n in months.items()]),
        "workers": workers,
        "worker_count": worker_count,
    }


def _state(db: Connection, ticket_id: int) -> str | None:
    if browsing.last_type(db, ticket_id, ["PULL_REQUEST_MERGED"]):
        return "Merged"
    return _STATES.get(browsing.last_type(db, ticket_id, list(_STATES)) or "")


VIEW = View("artifact", _values, listing=_listing, refresh_seconds=5)
