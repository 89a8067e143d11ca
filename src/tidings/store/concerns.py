"""What concerns one person: others' work on what they touched or watch, and what is addressed to them."""

import math
from collections.abc import Collection, Mapping
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from tidings.model import Artifact, Event
from tidings.store import browsing, places, references, renames
from tidings.store.encoding import content_id
from tidings.store.keyed import Condition, Query, among, first_of, with_keys
from tidings.store.places import END, NEWEST, Place, earlier
from tidings.store.plans import not_by_bots
from tidings.store.selection import Selection
from tidings.store.tables import event_artifacts, events, identities
from tidings.store.tables.log import mentions

OWN_EVENTS = 300
MOST_TOUCHED = 400

_touch = event_artifacts.c
_LOGINS = select(identities.c.realm, identities.c.username).where(identities.c.username != "")

Reason = Literal["addressed", "mentioned", "watched", "touched"]


class Concerns(NamedTuple):
    identity_ids: list[int]
    logins: Collection[int]
    latest: list[Place]
    """The person's own latest events."""
    touched: Mapping[int, float]
    """When the person first touched each artifact, of those in their latest events."""
    watched: Collection[int]
    bots: bool

    @classmethod
    def of(cls, db: Connection, own: list[int], watched: Collection[int] = (), *, bots: bool = False) -> Concerns:
        """`own` are the ids of the person's identities."""
        logins = {references.login(*row).key for row in with_keys(db, _LOGINS, identities.c.id, own)}
        latest = Selection(authors=own).newest(db, OWN_EVENTS)
        began = {key: time for time, keys in browsing.touched(db, [at for _, at in latest]) for key in keys}
        touched = moved = dict(islice(began.items(), MOST_TOUCHED))
        while moved:
            rows = renames.away_from(db, moved)[:MOST_TOUCHED]
            moved = {
                row.new_id: row.time for row in rows if row.new_id not in touched and row.time > touched[row.old_id]
            }
            touched |= moved
        return cls(own, logins, latest, touched, watched, bots)

    def newest(self, db: Connection, limit: int, before: Place | None = None) -> list[Place]:
        keys, values = [*self.identity_ids, *self.logins], {"own": self.identity_ids, **places.before(before or END)}
        # An event can name two of a person's identities, and must not take the place of another for it.
        addressed = first_of(
            db, _mentions(self.bots), mentions.c.key, keys, NEWEST, limit * min(len(keys), 3), **values
        )
        found = {*((time, position) for time, position in addressed), *self._changes(db, limit, before or END)}
        return sorted(found, reverse=True)[:limit]

    def why(self, event: Event) -> tuple[Reason, list[Artifact]]:
        if self.logins and any(each.key in self.logins for each in references.made_by(event) if each.kind == "login"):
            return "mentioned", []
        participants = () if event.type in references.COMMITS else event.participants
        if any(content_id(each) in self.identity_ids for each in participants):
            return "addressed", []
        by_id = {content_id(each): each for each in event.artifacts}
        if touched := [each for key, each in by_id.items() if self.touched.get(key, math.inf) <= event.time]:
            return "touched", touched
        return "watched", [each for key, each in by_id.items() if key in self.watched]

    def _changes(self, db: Connection, limit: int, before: Place) -> list[Place]:
        """Going back in time, each artifact drops out at the moment when it began to concern the person."""
        since = {**self.touched, **dict.fromkeys(self.watched, -math.inf)}
        found: dict[Place, None] = {}
        while len(found) < limit and (keys := [key for key, time in since.items() if time <= before[0]]):
            values = {"own": self.identity_ids, **places.before(before)}
            rows = first_of(db, _touches(self.bots), _touch.artifact_id, keys, NEWEST, 2 * limit, **values)
            found |= {(time, position): None for time, position, key in rows if time >= since[key]}
            if len(rows) < 2 * limit:
                break
            last = rows[-1].time, rows[-1].position
            # The limit may have cut off a row of the last event that counts. Unless one did, it is asked for again.
            before = last if last in found else (last[0], last[1] + 1)
        return list(found)


def by_others(author_id: ColumnElement[int], *, bots: bool) -> list[Condition]:
    """By none of the identities in the parameter `own`."""
    return [~among(author_id, "own"), *([] if bots else [not_by_bots(author_id)])]


@cache
def _mentions(bots: bool) -> Query:
    author = select(func.coalesce(events.c.author_id, 0)).where(events.c.position == mentions.c.position)
    place = mentions.c.time, mentions.c.position
    return select(*place).where(earlier(*place), *by_others(author.scalar_subquery(), bots=bots))


@cache
def _touches(bots: bool) -> Query:
    place = _touch.time, _touch.position
    query = select(*place, _touch.artifact_id).where(earlier(*place), _touch.state == 0)
    return query.where(*by_others(_touch.author_id, bots=bots))
