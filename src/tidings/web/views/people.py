"""Everyone, the matcher's doubts, and what an admin decides about them."""

import asyncio
from typing import Literal

from litestar import Response, get, post
from msgspec import Struct
from sqlalchemy import Connection

from tidings import people
from tidings.people import require, with_ids
from tidings.store import Store, contributors
from tidings.web.bodies import checked, json_body
from tidings.web.rendering import html, render
from tidings.web.view import Asked, Values, View
from tidings.web.visit import Visit

_LISTED = 40
_SUGGESTED = 5
_OFFERED = 20


class Decision(Struct):
    """`other` is a second person, or for a split one of the person's identities."""

    action: Literal["merge", "dismiss", "split", "undo", "describe"]
    person: str
    other: str = ""
    username: str | None = None
    name: str | None = None
    team: str | None = None
    bot: bool | None = None


def _values(db: Connection, asked: Asked) -> Values:
    find, team, bot = (
        asked.one("find"),
        asked.one("team") or None,
        {"bots": True, "people": False}.get(asked.one("only")),
    )
    count = people.count(db, find, team=team, bot=bot)
    is_recent = not asked.pairs and count > _LISTED  # by username, the first of thousands are nobody in particular
    if is_recent:
        listed = with_ids(db, contributors.recent(db, _LISTED))
    else:
        listed = people.listed(db, find, team=team, bot=bot, after=asked.one("from"), limit=_LISTED + 1)
    suggestions = [] if asked.pairs else people.suggestions(db, _SUGGESTED + 1)
    shown = [*listed[:_LISTED], *(each for pair in suggestions for each in (pair.first, pair.second))]
    return {
        "listed": listed[:_LISTED],
        "has_more": len(listed) > _LISTED,
        "count": count,
        "is_recent": is_recent,
        "teams": people.teams(db),
        "suggestions": suggestions[:_SUGGESTED],
        "more_suggestions": len(suggestions) > _SUGGESTED,
        "totals": contributors.totals_of(db, [each.id for each in shown]),
    }


@get("/page/people")
async def offered(request: Visit) -> Response[str]:
    """What a field that takes a person offers as the viewer types."""
    found = await request.site.reader.read(people.listed, request.query_params.get("find", ""), limit=_OFFERED)
    return html(render("offered.html", people=found))


@post("/page/people", status_code=200)
async def decide(request: Visit) -> dict[str, str]:
    decision = checked(await json_body(request), Decision)
    return {"username": await asyncio.to_thread(_carry_out, request.site.store, decision)}


def _carry_out(store: Store, decision: Decision) -> str:
    """Returns the username that the person has afterwards."""
    action, name, other = decision.action, decision.person, decision.other
    with store.reading() as db:
        person = require(db, name)
    if action == "merge":
        return people.merge(store, person.id, other).username
    if action == "describe":
        given = {field: getattr(decision, field) for field in ("username", "name", "team", "bot")}
        changed = {
            field: value for field, value in given.items() if (value or None) != (getattr(person, field) or None)
        }
        return people.describe(store, person.id, **changed).username
    if action == "dismiss":
        people.dismiss(store, person.id, other)
    elif action == "split":
        people.split(store, [other])
    else:
        people.undo(store, other)
    with store.reading() as db:
        return (people.find(db, person.id) or person).username


VIEW = View("people", _values, "People")
ROUTES = [offered, decide]
