"""What references mean. This is worked out on reading, so it does not matter which side was stored first."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from tidings.model import Artifact
from tidings.store import browsing, references
from tidings.store.browsing import Stored
from tidings.store.encoding import content_id, indexable
from tidings.store.keyed import AnyRow, first_of
from tidings.store.places import NEWEST, Place
from tidings.store.references import TICKETS, Reference, place
from tidings.store.renames import Stint
from tidings.store.selection import Selection
from tidings.store.tables import artifacts, events, items, sources
from tidings.store.tables.log import anchors, mentions, streams, trackers

MOST_CANDIDATES = 500

_FORGE = re.compile(r"[^/]*(?:github|gitlab|gitea|forgejo|codeberg|bitbucket)[^/]*/")
_EVENTS_WITH_ADDRESSES = 50
_CATEGORIES = "commit", "revision"

_MENTIONS = select(mentions.c.time, mentions.c.position)
_ANCHORED = select(anchors.c.position).where(anchors.c.key == bindparam("key")).order_by(anchors.c.time).limit(1)
_TRACKERS = select(trackers, sources.c.project).where(sources.c.id == trackers.c.source_id, sources.c.event_count > 0)
_TICKETS = select(artifacts).where(artifacts.c.name == bindparam("name"), artifacts.c.kind.in_(TICKETS))


class Target(NamedTuple):
    """A ticket's artifact, or else an event."""

    artifact_id: int | None = None
    position: int | None = None


class Resolver:
    """Resolves references, and remembers what it has looked up."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._tickets = cache(self._read_tickets)
        self._commits = cache(self._read_commits)
        self._streams = cache(self._read_streams)

    def resolve(self, reference: Reference, maker: Stored) -> Target | None:
        if reference.kind == "ticket":
            meant = self._ticket(reference, maker)
            return Target(artifact_id=meant[0].id) if meant else None
        if reference.kind in ("commit", "revision"):
            meant = self.commits(reference, maker)
            return Target(position=meant[0].position) if meant else None
        position = None if reference.kind == "login" else self._db.scalar(_ANCHORED, {"key": reference.key})
        return Target(position=position) if position else None

    def commits(self, reference: Reference, maker: Stored) -> list[AnyRow]:
        """The events of the one commit or revision that is meant. Clones of a repository each have one."""
        found = self._commits(reference)
        own = [row for row in found if row.source_id == maker.source_id]
        if reference.kind == "revision":
            near = [each.source_id for each in self._streams("SVN_REVISION") if each.project == maker.project]
            return own or [row for row in found if [row.source_id] == near]
        if reference.name.isdigit():  # more likely a date or an amount
            return own
        found = own + [row for row in found if row not in own]
        return [row for row in found if row.key == found[0].key] if _one(row.key for row in own or found) else []

    def _ticket(self, reference: Reference, maker: Stored) -> list[AnyRow]:
        named, home = self._tickets(reference.name), references.home(maker.event)
        if reference.scope:
            named = [row for row in named if f"/{place(row.scope)}".endswith(f"/{reference.scope}")]
            named = [row for row in named if _host(row.scope) == _host(home)] or named
            return named if _one(place(row.scope) for row in named) else []
        if not named or (own := [row for row in named if place(row.scope) == home]):
            return named and own
        sign = reference.name[0]
        near = {place(row.scope) for row in self._trackers if row.project == maker.project and row.sign == sign}
        if sign.isalpha():  # a key such as PROJ-34 says which tracker it is from
            named = [row for row in named if place(row.scope) in near] or named
            return named if _one(place(row.scope) for row in named) else []
        return [row for row in named if {place(row.scope)} == near and self._borrows(home, row.scope, maker.project)]

    def _borrows(self, home: str, tracker: str, project: str | None) -> bool:
        """Whether a bare number written at `home` can mean its project's only tracker."""
        if any(place(row.scope) == home and (row.sign != "!" or _FORGE.match(home)) for row in self._trackers):
            return False
        # Every repository of a forge has numbers of its own, whether or not they are read.
        return not _FORGE.match(home) or (project is not None and not _FORGE.match(place(tracker)))

    @cached_property
    def _trackers(self) -> list[AnyRow]:
        return list(self._db.execute(_TRACKERS))

    def _read_tickets(self, name: str) -> list[AnyRow]:
        return sorted(self._db.execute(_TICKETS, {"name": indexable(name)}), key=lambda row: row.kind)

    def _read_streams(self, event_type: str) -> list[AnyRow]:
        query = select(streams.c.source_id, sources.c.project).join(sources, sources.c.id == streams.c.source_id)
        return list(self._db.execute(query.where(streams.c.type == event_type, streams.c.total > 0)))

    def _read_commits(self, reference: Reference) -> list[AnyRow]:
        """A commit's hash and a revision's number are the keys of their items."""
        name, is_hash = reference.name, reference.kind == "commit"
        event_type = "GIT_COMMIT" if is_hash else "SVN_REVISION"
        query = select(events.c.position, items.c.source_id, items.c.key).join(events, events.c.item_id == items.c.id)
        query = query.where(
            items.c.source_id.in_([each.source_id for each in self._streams(event_type)]),
            items.c.category.in_(_CATEGORIES),
            items.c.key.between(name, f"{name}g") if is_hash else items.c.key == name[1:],
            events.c.state == 0,
        )
        return list(self._db.execute(query.limit(20)))


class Story(NamedTuple):
    """All that is about an artifact: its own events under each of its names, and those that refer to it."""

    stints: list[Stint]
    pull_requests: list[Stint]
    referring: list[Place]

    @classmethod
    def of(cls, db: Connection, artifact: Artifact, stints: list[Stint]) -> Story:
        if artifact.kind == "file":
            return cls(stints, [], [])
        own = Selection(stints=stints).latest(db, _EVENTS_WITH_ADDRESSES)
        wanted = {each for row in browsing.at(db, own) for each in references.answered_by(row.event)}
        found = {row.position: row for row in _candidates(db, wanted)}
        if artifact.kind in TICKETS:
            found |= {row.position: row for row in _naming(db, artifact)}
        others = [row.event for row in found.values() if artifact not in row.event.artifacts]
        proposals = [each.artifacts[0] for each in others if each.type == "PULL_REQUEST_OPENED" and each.artifacts]
        return cls(
            stints,
            [Stint(content_id(each)) for each in proposals if artifact.kind == "issue"],
            [(row.event.time, row.position) for row in found.values()],
        )

    def newest(self, db: Connection, limit: int, before: Place | None = None) -> list[Place]:
        own = Selection(stints=self.stints + self.pull_requests).newest(db, limit, before)
        return sorted({*own, *(each for each in self.referring if not before or each < before)}, reverse=True)[:limit]


def referring_to(db: Connection, target: Stored) -> list[Stored]:
    """The events that name a commit, a revision or the ticket that an event opened, or link to it. Newest first."""
    event = target.event
    found = _candidates(db, references.answered_by(event))
    if event.type in references.COMMITS:
        key, resolver = browsing.item_key(db, target.item_id), Resolver(db)
        name = Reference("commit", key) if event.type == "GIT_COMMIT" else Reference("revision", f"r{key}")
        for row in _candidates(db, [name]):
            alike = (each for each in references.made_by(row.event) if each.key == name.key)
            if any(meant.position == target.position for each in alike for meant in resolver.commits(each, row)):
                found.append(row)
    elif event.type.endswith("_OPENED") and event.artifacts and event.artifacts[0].kind in TICKETS:
        found += _naming(db, event.artifacts[0])
    others = {row.position: row for row in found if row.item_id != target.item_id}
    return sorted(others.values(), key=lambda row: -row.event.time)


def _naming(db: Connection, ticket: Artifact) -> Iterator[Stored]:
    resolver, name, target = Resolver(db), Reference("ticket", ticket.name), Target(content_id(ticket))
    for row in _candidates(db, [name]):
        alike = (each for each in references.made_by(row.event) if each[:2] == name[:2])
        if any(resolver.resolve(each, row) == target for each in alike):
            yield row


def _candidates(db: Connection, wanted: Collection[Reference]) -> list[Stored]:
    if not wanted:
        return []
    rows = first_of(db, _MENTIONS, mentions.c.key, [each.key for each in wanted], NEWEST, MOST_CANDIDATES)
    return browsing.at(db, [row.position for row in rows])


def _one(values: Iterable[object]) -> bool:
    return len(set(values)) == 1


def _host(address: str) -> str:
    return place(address).partition("/")[0]
