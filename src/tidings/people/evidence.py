"""Joining identities: first by what is certain, then by points, the best-founded pair first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import combinations, groupby, permutations
from operator import itemgetter

from tidings.people import addresses, names
from tidings.people.groups import Groups
from tidings.people.names import Likeness, Name
from tidings.people.scoring import BEYOND_DOUBT, DOUBTFUL, SURE, Finding, Portrait, Rarity, clash, compare
from tidings.people.traits import Traits

Numbered = tuple[Name, str]

CROWD = 30  # a loose clue that more identities share tells nothing

_TOO_CLOSE = 2  # points by which a rival must fall short
_PORTRAITS_AT_HAND = 2048


def weigh(traits: Mapping[int, Traits], rarity: Rarity, crowded: Collection[str], groups: Groups) -> None:
    _join_by_address(traits, groups)
    first: dict[tuple[str, str], int] = {}
    for identity_id, each in traits.items():
        for account in each.accounts:
            groups.join(first.setdefault(account, identity_id), identity_id, "same account")
    _Contest(traits, rarity, groups).run(list(dict.fromkeys(_candidates(traits, crowded, groups))))


def _join_by_address(traits: Mapping[int, Traits], groups: Groups) -> None:
    users, inboxes = defaultdict(list), defaultdict(list)
    for identity_id, each in traits.items():
        if each.inbox:
            users[each.inbox].append(identity_id)
            inboxes[each.name, each.number].append(each.inbox)
    for inbox, ids in users.items():
        if len(ids) == 1:
            continue
        # Namesakes first, so that whoever arrives after a split goes to the right side of it.
        first: dict[Numbered, int] = {}
        pairs = [(first.setdefault((traits[each].name, traits[each].number), each), each) for each in ids]
        strangers = [] if any(traits[each].aliased for each in ids) else _strangers([traits[each] for each in ids])
        # One person may change their name or take a nickname, but hardly twice, nor keep addresses for each.
        if len(strangers) < 2 or (
            len(strangers) == 2
            and not addresses.is_role(inbox.partition("@")[0])
            and strangers[0][0] != strangers[1][0]
            and any({*inboxes[one]} <= {*inboxes[other]} for one, other in permutations(strangers))
        ):
            hub = min(ids, key=lambda each: traits[each].aliased)
            pairs += [(hub, each) for each in ids]
        elif len(strangers) == 2:
            groups.suggest(first[strangers[0]], first[strangers[1]], "same address, but another name", DOUBTFUL)
        for one, other in pairs:
            groups.join(one, other, ".mailmap" if traits[one].aliased or traits[other].aliased else "same address")


def _strangers(users: list[Traits]) -> list[Numbered]:
    """Up to three of their names that have nothing in common, or that differ in a number."""
    numbered = sorted({(each.name, each.number) for each in users if each.number})
    for _, namesakes in groupby(numbered, itemgetter(0)):
        if len(some := list(namesakes)) > 1:
            return some[:3]
    found: list[Numbered] = []
    for name, number in sorted({(each.name, each.number) for each in users if each.formal}):
        if len(found) < 3 and all(names.likeness(name, other)[0] is Likeness.DIFFERENT for other, _ in found):
            found.append((name, number))
    return found


def _candidates(traits: Mapping[int, Traits], crowded: Collection[str], groups: Groups) -> Iterator[tuple[int, int]]:
    for clue, ids in _sharing(traits, crowded).items():
        spokesmen = list({groups.leader[each]: each for each in ids}.values())
        if len(spokesmen) > CROWD:
            yield from ((spokesmen[0], each) for each in spokesmen[1:])
            continue
        # With a proper name, an identity that only derives the clue from it can meet nothing but a like name.
        by_name = {each for each in spokesmen if traits[each].formal and not _holds(traits[each], clue)}
        for one, other in combinations(spokesmen, 2):
            if (
                one not in by_name
                or other not in by_name
                or names.likeness(traits[one].name, traits[other].name)[0] >= Likeness.INITIALS
            ):
                yield one, other


def _sharing(traits: Mapping[int, Traits], crowded: Collection[str]) -> dict[str, list[int]]:
    """Who has each clue that several have. Most are one identity's, and get no list."""
    first: dict[str, int] = {}
    sharing: dict[str, list[int]] = {}
    for identity_id, each in traits.items():
        for clue in (*each.sure_clues, *each.loose_clues):
            if clue not in first:
                first[clue] = identity_id
            elif clue not in crowded:
                sharing.setdefault(clue, [first[clue]]).append(identity_id)
    return sharing


def _holds(traits: Traits, clue: str) -> bool:
    """Whether the clue is a handle of theirs that says more than their name does."""
    return (
        clue not in traits.name
        and any(clue in handle for handle in traits.handles)
        and clue not in names.abbreviated(traits.name)
    )


class _Contest:
    def __init__(self, traits: Mapping[int, Traits], rarity: Rarity, groups: Groups) -> None:
        self._rarity = rarity
        self._groups = groups
        # A group only grows, so its leader and size say who is in it. The pairs of one clue are scored together.
        self._portraits = lru_cache(_PORTRAITS_AT_HAND)(
            lambda leader, size: Portrait([traits[each] for each in groups.members[leader]])
        )

    def run(self, candidates: list[tuple[int, int]]) -> None:
        """A merge adds to a group's traits, so its other pairs are scored again until nothing more merges."""
        groups, leader = self._groups, self._groups.leader
        findings: dict[tuple[int, int], Finding] = {}
        pending = candidates
        while pending:
            for one, other in pending:
                findings.pop((one, other), None)
                if groups.may_join(one, other) and (finding := self._compare(one, other)).points >= DOUBTFUL:
                    findings[one, other] = finding
            grown = self._merge(findings)
            pending = [pair for pair in candidates if leader[pair[0]] in grown or leader[pair[1]] in grown]
        for (one, other), finding in findings.items():
            groups.suggest(one, other, finding.reason, finding.points)

    def _merge(self, findings: Mapping[tuple[int, int], Finding]) -> set[int]:
        """Gives the leaders of the groups that took part."""
        groups, leader = self._groups, self._groups.leader
        suitors = defaultdict(list)
        for (one, other), finding in findings.items():
            suitors[leader[one]].append((finding.points, other))
            suitors[leader[other]].append((finding.points, one))
        sure = [
            (-each.points, pair, leader[pair[0]], leader[pair[1]])
            for pair, each in findings.items()
            if each.points >= SURE
        ]
        grown: set[int] = set()
        for _, (one, other), first, second in sorted(sure):
            if not groups.may_join(one, other):
                continue
            points, reason = self._compare(one, other) if first in grown or second in grown else findings[one, other]
            torn = self._is_torn(one, other, points, suitors[first]) or self._is_torn(
                other, one, points, suitors[second]
            )
            if points >= SURE and not torn:
                grown.update((leader[one], leader[other]))
                groups.join(one, other, reason)
        return grown

    def _is_torn(self, wooed: int, suitor: int, points: float, suitors: list[tuple[float, int]]) -> bool:
        """Whether someone who cannot be `suitor` has as good a claim to `wooed`."""
        leader = self._groups.leader
        return points < BEYOND_DOUBT and any(
            claim > points - _TOO_CLOSE
            and leader[rival] not in (leader[wooed], leader[suitor])
            and (clash(self._portrait(rival), self._portrait(suitor)) or not self._groups.may_join(rival, suitor))
            for claim, rival in suitors[:CROWD]
        )

    def _compare(self, one: int, other: int) -> Finding:
        return compare(self._portrait(one), self._portrait(other), self._rarity)

    def _portrait(self, identity_id: int) -> Portrait:
        leader = self._groups.leader[identity_id]
        return self._portraits(leader, len(self._groups.members[leader]))
