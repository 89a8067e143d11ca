"""Which branches have a commit by now. An event only knows the one that it was first seen on."""

from collections.abc import Collection

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from tidings.store import bodies
from tidings.store.items import envelope_of
from tidings.store.keyed import with_keys
from tidings.store.selection import Selection
from tidings.store.tables import events, item_versions, items, sources
from tidings.store.tables.log import streams

MOST_COMMITS = 2000

_TIPS = (
    select(streams.c.id, sources.c.checkpoint)
    .join(sources, sources.c.id == streams.c.source_id)
    .where(sources.c.type == "git", sources.c.checkpoint.is_not(None))
)
_COMMITS = (
    select(items.c.key, item_versions.c.body_id)
    .select_from(events)
    .join(items, items.c.id == events.c.item_id)
    .join(item_versions, item_versions.c.position == items.c.latest)
)


class _Checkpoint(Struct):
    tips: dict[str, str] = {}


class _Data(Struct):
    parents: list[str] = []


class _Commit(Struct):
    data: _Data


def holders(db: Connection, stream_ids: Collection[int], since: float) -> dict[str, set[str]]:
    """For each of these streams' latest commits, the tips that lead to it. None do once its branch is deleted."""
    checkpoints = dict(with_keys(db, _TIPS, streams.c.id, stream_ids))
    tips = {tip for text in checkpoints.values() for tip in msgspec.json.decode(text, type=_Checkpoint).tips.values()}
    if not tips:
        return {}
    latest = Selection(list(checkpoints), since=since).latest(db, MOST_COMMITS)
    commits = with_keys(db, _COMMITS, events.c.position, latest)
    parents = {
        commit.key: msgspec.json.decode(envelope_of(body), type=_Commit).data.parents
        for commit, body in zip(commits, bodies.get(db, [commit.body_id for commit in commits]), strict=True)
    }
    found = {commit: set[str]() for commit in parents}
    for tip in tips:
        pending = [tip]
        while pending:
            if (commit := pending.pop()) in found and tip not in found[commit]:
                found[commit].add(tip)
                pending += parents[commit]
    return found
