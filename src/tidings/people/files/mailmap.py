"""A .mailmap, as gitmailmap(5) describes it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from tidings.errors import UsageError
from tidings.people.addresses import compared, is_personal, is_relayed
from tidings.people.declarations import Declaration, Selector
from tidings.people.declaring import declaration
from tidings.people.directory import Member, Person
from tidings.text import one_line

_ENTRY = re.compile(r"([^<]*)<([^>]*)>(?:([^<#]*)<([^>]*)>)?")
_NOT_IN_ENTRY = re.compile(r"[<>]|^#+")


def read(text: str) -> list[Declaration]:
    selectors: defaultdict[str, list[Selector]] = defaultdict(list)
    proper_names: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (entry := _ENTRY.match(line)):
            raise UsageError(f"line {number} is not like `Proper Name <address> Other Name <other address>`")
        proper_name, proper, name, address = entry[1].strip(), compared(entry[2]), (entry[3] or "").strip(), entry[4]
        owner = proper if is_personal(proper) else f"{proper_name} <{proper}>"
        if is_personal(proper) or proper_name:
            selectors[owner].append(Selector.of(email=proper, name=None if is_personal(proper) else proper_name))
        if address is not None:
            selectors[owner].append(Selector.of(email=address, name=name or None))
        if proper_name:
            proper_names[owner] = proper_name
    return [
        declaration({"name": proper_names.get(owner)}, own)
        for owner, own in selectors.items()
        if any(each.text for each in own)
    ]


def write(people: Iterable[Person]) -> str:
    listed = list(people)
    users = Counter(address for person in listed for address in {compared(each.email) for each in person.identities})
    return "".join(sorted({line for person in listed for line in _lines(person, users)}))


def _lines(person: Person, users: Counter[str]) -> Iterator[str]:
    def is_own(member: Member) -> bool:
        address = compared(member.email)
        return is_personal(address) and users[address] == 1 and not is_relayed(member.name or "")

    members = [each for each in person.identities if each.email]
    if not members or (len(members) == 1 and members[0].name == person.name):
        return
    proper = max(members, key=is_own)
    start = f"{_plain(person.name or person.username)} <{_plain(proper.email)}>"
    for each in members:
        if not is_own(each):
            if each.name:
                yield f"{start} {_plain(each.name)} <{_plain(each.email)}>\n"
        elif compared(each.email) == compared(proper.email):
            yield f"{start}\n"
        else:
            yield f"{start} <{_plain(each.email)}>\n"


def _plain(text: str | None) -> str:
    return _NOT_IN_ENTRY.sub("", one_line(text or ""))
