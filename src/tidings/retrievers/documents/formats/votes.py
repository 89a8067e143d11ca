"""The Parliament's two kinds of XML about votes, which say much in attributes and in the nesting of elements."""

from collections.abc import Iterator
from itertools import groupby

from lxml import etree

from tidings.model import Json
from tidings.retrievers.documents.formats import paragraphs
from tidings.text import one_line

ROLL_CALLS = "PV.RollCallVoteResults"

_POSITIONS = {"for": "Result.For", "against": "Result.Against", "abstention": "Result.Abstention"}
_MEMBERS = ("PoliticalGroup.Member.Name", "Member.Name")


def roll_calls(root: etree._Element) -> Json:
    titles = {title.get("DlvId"): _words(title) for title in root.iter("VoteTitle")}
    votes = [_vote(result, titles.get(result.get("DlvId"))) for result in root.iter("RollCallVote.Result")]
    title = f"Roll-call votes {root.get('Sitting.Date', '')}".strip()
    return {"title": title, "content": paragraphs(line for vote in votes for line in _lines(vote)), "votes": votes}


def spell_out_results(root: etree._Element) -> None:
    """In the results of a day's votes, whether a text was adopted is only an attribute."""
    for voting in root.iterfind("sitting//voting[@result]"):
        etree.SubElement(voting, "result").text = voting.get("result")


def _vote(result: etree._Element, title: str | None) -> Json:
    vote: Json = {
        "id": result.get("Identifier"),
        "time": (result.get("Date") or "").replace(" ", "T") or None,
        "title": title,
        "description": _words(result.find("RollCallVote.Description.Text")),
        "members": [],
        "corrections": [],
    }
    for position, tag in _POSITIONS.items():
        cast = result.find(tag)
        members, stated = _members(cast, position), "" if cast is None else cast.get("Number", "")
        vote[position] = int(stated) if stated.isdecimal() else len(members)
        vote["members"] += members
        vote["corrections"] += _members(result.find(f"Intentions/Intentions.{tag}"), position)
    return vote


def _members(side: etree._Element | None, position: str) -> list[Json]:
    return [
        {
            "name": one_line(member.text or ""),
            "mep_id": member.get("MepId"),
            "person_id": member.get("PersId"),
            "group": group.get("Identifier"),
            "position": position,
        }
        for group in (() if side is None else (side, *side))
        for member in group.iterchildren(*_MEMBERS)
    ]


def _lines(vote: Json) -> Iterator[str]:
    yield from (vote["title"] or "", vote["description"])
    yield f"{vote['for']} for, {vote['against']} against, {vote['abstention']} abstaining"
    for prefix, members in ("", vote["members"]), ("Correction: ", vote["corrections"]):
        for (position, group), alike in groupby(members, lambda member: (member["position"], member["group"])):
            names = ", ".join(member["name"] for member in alike)
            yield f"{prefix}{position.capitalize()}{f' ({group})' if group else ''}: {names}"


def _words(element: etree._Element | None) -> str:
    return "" if element is None else one_line("".join(element.itertext()))  # type: ignore[arg-type]
