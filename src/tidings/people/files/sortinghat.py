"""The JSON that SortingHat 0.7 exports and loads."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import sha1
from typing import Any

import msgspec
from msgspec import Struct

from tidings.errors import UsageError
from tidings.people.addresses import compared, is_personal, is_relayed
from tidings.people.declarations import Declaration, Selector
from tidings.people.declaring import declaration
from tidings.people.directory import Member, Person
from tidings.times import parse_time

_ALWAYS = {"start": "1900-01-01T00:00:00", "end": "2100-01-01T00:00:00"}
_SOURCES = {"github.com": "github", "gitlab.com": "gitlab", "mail": "mbox"}


class _Identity(Struct):
    source: str = ""
    name: str | None = None
    email: str | None = None
    username: str | None = None


class _Profile(Struct):
    name: str | None = None
    is_bot: bool | None = None


class _Enrollment(Struct):
    organization: str
    start: str | None = None
    end: str | None = None


class _Individual(Struct):
    identities: list[_Identity] = []
    profile: _Profile | None = None
    enrollments: list[_Enrollment] = []


class _Export(Struct):
    uidentities: dict[str, _Individual]
    blacklist: list[str] = []


def read(text: str) -> list[Declaration]:
    try:
        export = msgspec.json.decode(text, type=_Export, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"it is not SortingHat's JSON: {error}") from None
    individuals = export.uidentities.values()
    users = Counter(address for each in individuals for address in {compared(one.email) for one in each.identities})
    shared = {address for address, count in users.items() if count > 1} | set(map(compared, export.blacklist))
    declared = []
    for each in individuals:
        selectors = [selector for one in each.identities if (selector := _selector(one, shared)).text]
        latest = max(each.enrollments, key=_lateness, default=None)
        profile = each.profile or _Profile()
        # SortingHat says "no bot" of everyone whom nobody has looked at.
        said = {
            "name": profile.name or None,
            "bot": profile.is_bot or None,
            "organization": latest and latest.organization,
        }
        declared += [declaration(said, selectors)] if selectors else []
    return declared


def _lateness(enrollment: _Enrollment) -> tuple[datetime, datetime]:
    return parse_time(enrollment.end or _ALWAYS["end"]), parse_time(enrollment.start or _ALWAYS["start"])


def _selector(identity: _Identity, shared: set[str]) -> Selector:
    if identity.username and not identity.email:
        return Selector.of(login=identity.username, realm=identity.source if "." in identity.source else None)
    address = compared(identity.email)
    if is_personal(address) and address not in shared and not is_relayed(identity.name or ""):
        return Selector(email=address)
    return Selector.of(email=address, name=identity.name or "")


def write(people: Iterable[Person]) -> str:
    listed = list(people)
    export: dict[str, Any] = {
        "time": f"{datetime.now(UTC).astimezone():%Y-%m-%d %H:%M:%S.%f}",
        "source": None,
        "blacklist": [],
        "organizations": {person.organization: [] for person in listed if person.organization},
        "uidentities": {_uuid(person.identities[0]): _individual(person) for person in listed},
    }
    return json.dumps(export, indent=4, sort_keys=True) + "\n"


def _individual(person: Person) -> dict[str, Any]:
    uuid = _uuid(person.identities[0])
    email = next((each.email for each in person.identities if is_personal(compared(each.email))), None)
    members = {_uuid(each): each for each in reversed(person.identities)}
    return {
        "uuid": uuid,
        "profile": {"uuid": uuid, "name": person.name, "email": email, "is_bot": person.bot}
        | dict.fromkeys(("gender", "gender_acc", "country")),
        "identities": [
            {
                "id": key,
                "uuid": uuid,
                "source": _source(each),
                "name": each.name,
                "email": each.email,
                "username": each.username,
            }
            for key, each in sorted(members.items())
        ],
        "enrollments": [{"organization": person.organization, "uuid": uuid, **_ALWAYS}] if person.organization else [],
    }


def _source(member: Member) -> str:
    return _SOURCES.get(member.realm, member.realm)


def _uuid(member: Member) -> str:
    """As SortingHat computes it."""
    decomposed = unicodedata.normalize("NFD", str(member.name))
    name = "".join(each for each in decomposed if unicodedata.category(each) != "Mn")
    key = f"{_source(member)}:{member.email}:{name}:{member.username}".lower()
    return sha1(key.encode(errors="surrogateescape"), usedforsecurity=False).hexdigest()
