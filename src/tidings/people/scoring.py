"""How much speaks for two groups of identities being one person, in points."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tidings.people import names
from tidings.people.common_names import COMMON, FAMILY
from tidings.people.names import Likeness, Name
from tidings.people.traits import Traits, stem

BEYOND_DOUBT = 14
SURE = 10
DOUBTFUL = 5

_MOST_NAMES = 12  # of one group; comparing more takes long and adds nothing
_NO_ACCOUNTS = "irc"  # where people change their nicks at will


class Finding(NamedTuple):
    points: float
    reason: str


_NOTHING = Finding(0, "")


class Rarity:
    """How likely names are to meet by chance. `counts` says in how many full names a word stands; "" is in all."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts = counts

    def others_with(self, word: str) -> int:
        return max(self._counts.get(word, 0) - 1, 0) + 3 * (word in COMMON)

    def namesakes(self, words: Name) -> float:
        """How many other people may be expected to have all these words in their name."""
        everyone = max(self._counts.get("", 0), 500)
        expected = float(everyone)
        for word in words:
            expected *= (self.others_with(word) + 0.3) / everyone
        if len(words) == 2 and COMMON.issuperset(words) and not FAMILY.isdisjoint(words):
            return max(expected, 0.2)
        return expected


class Portrait:
    """The traits of a group, taken together."""

    def __init__(self, members: Sequence[Traits]) -> None:
        self.names = sorted({each.name for each in members if len(each.name) > 1})[:_MOST_NAMES]
        self.formal = any(each.formal for each in members)
        self.marks = {mark for each in members for mark in _marks(each)}
        self.given = {each.name[0] for each in members if len(each.name) == 1}
        self.called = [each.called for each in members]
        self.makeshift = all(each.makeshift for each in members)
        self.words = {word for name in self.names for word in name if len(word) > 1}
        self.handles = {handle for each in members for handle in each.handles}
        self.stems = set(map(stem, self.handles))
        self.logins = [login for each in members for login in each.logins]
        self.hosts = {each.host for each in members if each.host}
        self.forges = {host for each in members for host, _ in each.accounts if host != _NO_ACCOUNTS}
        self.bot = all(each.bot for each in members)


def _marks(traits: Traits) -> Iterator[tuple[Name, str]]:
    """A number or a middle initial, with the name whose bearers it tells apart."""
    name = traits.name
    if traits.number:
        yield tuple(sorted(name)), traits.number
    if len(name) == 3 and len(name[1]) == 1:
        yield (name[0], "", name[2]), name[1]


def clash(one: Portrait, other: Portrait) -> bool:
    """Whether both have proper names, of which none could be the other's."""
    return one.formal and other.formal and _likeness(one, other) < Likeness.INITIALS


def compare(one: Portrait, other: Portrait, rarity: Rarity) -> Finding:
    """The best that the names say and the best that the handles say add up, less what speaks against."""
    if one.bot != other.bot or _marked_apart(one, other):
        return _NOTHING
    by_name = max(_by_name(one, other, rarity), default=_NOTHING)
    by_handle = max(_by_handle(one, other, rarity), default=_NOTHING)
    findings = [by_name, by_handle]
    if not one.hosts.isdisjoint(other.hosts):
        findings.append(Finding(3, "same mail domain"))
    points = sum(each.points for each in findings)
    if points >= DOUBTFUL:
        points += 3 * (one.makeshift or other.makeshift)  # few people stay without a real address
        points -= 6 * clash(one, other)
        if _side_by_side(one, other):
            points = min(points - 3, SURE - 1)
    elif not (one.handles & other.handles).isdisjoint(one.logins + other.logins) and not clash(one, other):
        points = DOUBTFUL  # a login such as alice is too common to merge on, but in a small team it is worth asking
    return Finding(points, "; ".join(each.reason for each in sorted(findings, reverse=True) if each.points))


def _marked_apart(one: Portrait, other: Portrait) -> bool:
    """Whether they have one name with different marks, as test users, robots, or a father and his son do."""
    return one.marks.isdisjoint(other.marks) and any(
        first == second for (first, _), (second, _) in product(one.marks, other.marks)
    )


def _side_by_side(one: Portrait, other: Portrait) -> bool:
    """Whether a site has an account for each, or a number tells apart two colleagues or two who have no name."""
    return not one.forges.isdisjoint(other.forges) or (
        not (one.hosts.isdisjoint(other.hosts) and (one.formal or other.formal))
        and one.handles.isdisjoint(other.handles)
        and not one.stems.isdisjoint(other.stems)
    )


def _likeness(one: Portrait, other: Portrait) -> Likeness:
    return max(names.likeness(first, second)[0] for first, second in product(one.names, other.names))


def _by_name(one: Portrait, other: Portrait, rarity: Rarity) -> Iterator[Finding]:
    for first, second in product(one.names, other.names):
        likeness, shared = names.likeness(first, second)
        if likeness is Likeness.SAME:
            rare = rarity.namesakes(shared) < 0.15
            initials = 2 * (first == second and len(first) > len(shared))
            yield Finding(14, "same full name") if rare else Finding(8 + initials, "same full name, a common one")
        elif likeness is Likeness.VARIANT:
            rare = rarity.namesakes(shared) < (0.05 if len(shared) > 1 else 2)
            yield Finding(10 if rare else 6, "nearly the same name")
        elif likeness is Likeness.INITIALS:
            yield Finding(7 if rarity.namesakes(shared) < 2 else 3, "the name fits the initials")
    for short, long in (one, other), (other, one):
        if not short.formal:
            for word in short.given.intersection(long.words):
                yield Finding(3 if rarity.others_with(word) else 5, "one name is part of the other")


def _by_handle(one: Portrait, other: Portrait, rarity: Rarity) -> Iterator[Finding]:
    for handle in one.handles & other.handles:
        is_login = handle in one.logins or handle in other.logins
        yield Finding(_distinction(handle, one, other, rarity, is_login), "same login or mailbox name")
    for handle in one.stems & other.stems:
        yield Finding(_distinction(handle, one, other, rarity, False) - 4, "nearly the same login or mailbox name")
    for holder, named in (one, other), (other, one):
        for handle in holder.stems - holder.given.intersection(named.words):
            fit = max((_fit(handle, name, rarity) for name in named.names), default=_NOTHING)
            # A handle that comes as well from its holder's own name would count the names twice.
            if fit.points and all(_fit(handle, name, rarity).points < fit.points for name in holder.names):
                yield fit


def _fit(handle: str, name: Name, rarity: Rarity) -> Finding:
    """How much it says that somebody of this name might have made up this handle."""
    if handle in name:
        return Finding(2 if rarity.others_with(handle) else 5, "the login or mailbox is part of the name")
    first, last = name[0], name[-1]
    if (first not in handle and last not in handle and len(name) == 2) or handle in COMMON or not names.is_full(name):
        return _NOTHING
    if handle in names.spelled_in_full(name):
        return Finding(12 if rarity.namesakes((first, last)) < 0.15 else 7, "the login or mailbox spells the name")
    word = names.abbreviated(name).get(handle)
    if word or (len(last) > 4 and handle[:1] == first[0] and last in handle[1:]):
        telling = word in (last, None) and len(last) > 4 and rarity.others_with(last) < 2
        return Finding(10 if telling else 5, "the login or mailbox abbreviates the name")
    return _NOTHING


def _distinction(handle: str, one: Portrait, other: Portrait, rarity: Rarity, is_login: bool) -> float:
    """How unlikely two people are to pick this handle."""
    if len(handle) < 3 or rarity.others_with(handle):
        return 2
    if handle in one.words or handle in other.words:
        return 10 if is_login else 4
    if handle in one.called or handle in other.called:
        return 10 if is_login else 7
    for name in (*one.names, *other.names):
        if (word := names.abbreviated(name).get(handle)) and rarity.others_with(word) > 2:
            return 10 if is_login else 7
    if len(handle) > 5:
        return 12
    return 10 if is_login or (len(handle) > 3 and handle in one.given & other.given) else 7
