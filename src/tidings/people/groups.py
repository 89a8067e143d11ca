"""Identities being joined into people, with the reason of each step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator


class Groups:
    """A union-find that can keep groups apart. A group is named by one of its identities, its leader."""

    def __init__(self, identity_ids: Iterable[int]) -> None:
        self.leader = {each: each for each in identity_ids}
        self.members = {each: [each] for each in self.leader}
        self._ties: defaultdict[int, dict[int, str]] = defaultdict(dict)
        self._apart: defaultdict[int, set[int]] = defaultdict(set)
        self._labels: dict[int, str] = {}
        self._doubts: list[tuple[float, int, int, str]] = []

    def keep_apart(self, one: int, other: int) -> None:
        self._apart[self.leader[one]].add(other)
        self._apart[self.leader[other]].add(one)

    def label(self, identity_id: int, label: str) -> None:
        """Groups with different labels stay apart."""
        self._labels.setdefault(self.leader[identity_id], label)

    def may_join(self, one: int, other: int) -> bool:
        first, second = self.leader[one], self.leader[other]
        if first == second:
            return False
        if first in self._labels and self._labels.get(second, self._labels[first]) != self._labels[first]:
            return False
        return all(self.leader[each] != second for each in self._apart.get(first, ()))

    def join(self, one: int, other: int, reason: str, *, force: bool = False) -> None:
        first, second = self.leader[one], self.leader[other]
        if first == second or not (force or self.may_join(one, other)):
            return
        if len(self.members[first]) < len(self.members[second]):
            first, second = second, first
        for each in self.members[second]:
            self.leader[each] = first
        self.members[first] += self.members.pop(second)
        if second in self._apart:
            self._apart[first] |= self._apart.pop(second)
        if second in self._labels:
            self._labels.setdefault(first, self._labels.pop(second))
        self._ties[one][other] = self._ties[other][one] = reason

    def suggest(self, one: int, other: int, reason: str, weight: float) -> None:
        self._doubts.append((weight, one, other, reason))

    def suggestions(self) -> Iterator[tuple[float, int, int, str]]:
        """The weightiest doubt about each pair of groups that could still be joined."""
        seen = set()
        for weight, one, other, reason in sorted(self._doubts, reverse=True):
            pair = frozenset((self.leader[one], self.leader[other]))
            if pair not in seen and self.may_join(one, other):
                seen.add(pair)
                yield weight, one, other, reason

    def tree(self, root: int) -> dict[int, tuple[int | None, str | None]]:
        """For each identity of a group, the one that it is tied to on the way to `root`, and why."""
        tree: dict[int, tuple[int | None, str | None]] = {root: (None, None)}
        reached = [root]
        for above in reached:
            for below, reason in self._ties.get(above, {}).items():
                if below not in tree:
                    tree[below] = above, reason
                    reached.append(below)
        return tree
