"""Files that one person and someone else are changing on different branches."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from tidings.model import Artifact
from tidings.store import ancestry, browsing
from tidings.store.browsing import Who
from tidings.store.concerns import by_others
from tidings.store.encoding import content_id
from tidings.store.keyed import among, with_keys
from tidings.store.references import COMMITS
from tidings.store.tables import event_artifacts, events, items
from tidings.store.tables.log import streams
from tidings.store.tallies import DAY

_MOST_OWN = 4000
_MOST_FILES = 400
_MOST_OTHERS = 400
_PROPOSED, _ENDED = "PULL_REQUEST_OPENED", ("PULL_REQUEST_MERGED", "PULL_REQUEST_CLOSED")

_touch = event_artifacts.c
_FACTS = *events.c["time", "position", "author_id", "branch", "stream_id", "item_id"], streams.c.type
# A review or a comment names files and a branch too, but changes neither.
_IS_CHANGE = events.c.branch.is_not(None) & streams.c.type.in_([*COMMITS, _PROPOSED])
_OWN = (
    select(events.c.touched, *_FACTS)
    .select_from(browsing.TYPED)
    .where(_IS_CHANGE, events.c.state == 0)
    .order_by((events.c.time + 0).desc())
)
_OTHERS = (
    select(_touch.artifact_id, *_FACTS)
    .select_from(browsing.TOUCHES)
    .where(among(_touch.artifact_id), _touch.time >= bindparam("since"), _touch.state == 0, _IS_CHANGE)
    .where(*by_others(_touch.author_id, bots=False))
    .order_by((_touch.time + 0).desc())
    .limit(_MOST_OTHERS)
)
_HASHES = select(items.c.id, items.c.key)


class _Row(NamedTuple):
    """One event's change to one file."""

    artifact_id: int
    time: float
    position: int
    author_id: int
    branch: str
    stream_id: int
    item_id: int
    type: str


class Change(NamedTuple):
    who: Who
    branch: str
    """A pull request's name stands for its branch, which may be in a fork."""
    time: float


class Overlap(NamedTuple):
    artifact: Artifact
    own: Change
    others: list[Change]


def find(db: Connection, identity_ids: Sequence[int], positions: Sequence[int], since: float) -> list[Overlap]:
    """Among the files that a person's events at these positions change. The latest first."""
    mine = with_keys(db, _OWN, events.c.position, positions)
    own = defaultdict(list)
    for row in islice((_Row(key, *facts) for touched, *facts in mine for key in browsing.unpacked(touched)), _MOST_OWN):
        own[row.artifact_id].append(row)
    values = {"keys": list(own)[:_MOST_FILES], "since": since, "own": list(identity_ids)}
    theirs = list(map(_Row._make, db.execute(_OTHERS, values).all())) if own else []
    apart = {row.artifact_id for row in theirs if any(_differ(row, each) for each in own[row.artifact_id])}
    rows = [row for row in theirs if row.artifact_id in apart] + [row for key in apart for row in own[key]]
    return _unsettled(db, rows, identity_ids) if rows else []


def _unsettled(db: Connection, rows: list[_Row], identity_ids: Sequence[int]) -> list[Overlap]:
    """Two changes no longer overlap once a branch has both, or one of them is given up."""
    files = browsing.named(db, {row.artifact_id for row in rows})
    who = browsing.behind(db, {row.author_id for row in rows})
    rows = [row for row in rows if files[row.artifact_id].kind == "file" and row.author_id in who]
    # Commits say more than the pull request that proposes them.
    committed = {(row.artifact_id, who[row.author_id]) for row in rows if row.type != _PROPOSED}
    rows = [row for row in rows if row.type != _PROPOSED or (row.artifact_id, who[row.author_id]) not in committed]
    held = _held(db, [row for row in rows if row.type == "GIT_COMMIT"])
    branches = {row.position: row.branch for row in rows if row.type != _PROPOSED and held.get(row.position, True)}
    branches |= _open(db, {row.position for row in rows if row.type == _PROPOSED})

    def change(row: _Row) -> Change:
        return Change(who[row.author_id], branches[row.position], row.time)

    def overlap(one: _Row, other: _Row) -> bool:
        return _differ(one, other) and held.get(one.position, set()).isdisjoint(held.get(other.position, ()))

    own, found = defaultdict(list), dict[int, Overlap]()
    for row in rows:
        if row.position in branches and row.author_id in identity_ids:
            own[row.artifact_id].append(row)
    for row in rows:
        if row.position not in branches or row.author_id in identity_ids:
            continue
        if mine := next((each for each in own[row.artifact_id] if overlap(each, row)), None):
            _, shown, others = found.setdefault(row.artifact_id, Overlap(files[row.artifact_id], change(mine), []))
            if (new := change(row)).branch != shown.branch and all(each[:2] != new[:2] for each in others):
                others.append(new)
    return list(found.values())


def _differ(one: _Row, other: _Row) -> bool:
    return one.branch != other.branch or _PROPOSED in (one.type, other.type)


def _held(db: Connection, commits: list[_Row]) -> dict[int, set[str]]:
    """By position, the tips that lead to each commit, where that is known."""
    since = min((row.time for row in commits), default=0) - DAY  # committers' clocks differ
    tips = ancestry.holders(db, {row.stream_id for row in commits}, since) if commits else {}
    wanted = {row.item_id for row in commits if tips}
    hashes = {row.id: row.key for row in with_keys(db, _HASHES, items.c.id, wanted)}
    return {row.position: tips[key] for row in commits if (key := hashes.get(row.item_id)) in tips}


def _open(db: Connection, positions: set[int]) -> dict[int, str]:
    """The names of those of these pull requests that are still open."""
    tickets = {row.position: row.event.artifacts[0] for row in browsing.at(db, list(positions))}
    return {
        position: each.name
        for position, each in tickets.items()
        if browsing.last_type(db, content_id(each), [*_ENDED, "PULL_REQUEST_REOPENED"]) not in _ENDED
    }
