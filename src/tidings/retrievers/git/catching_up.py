"""Going from a checkpoint to a snapshot of the repository, in steps that can be cut short anywhere."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tidings.errors import SourceError
from tidings.fetching.git import BRANCHES, Reader, Refs, Snapshot
from tidings.model import Aliases, Expected, Item, Memory, Step, Withdrawal
from tidings.retrievers.git import history, mailmap
from tidings.retrievers.git.options import GitCheckpoint, Unfinished


@dataclass
class News:
    """What a poll has to read."""

    snapshot: Snapshot
    read: Reader
    commits: dict[str, str]
    """Each with its parents, which come before it."""
    wanted: dict[str, str]
    """Those of them that are within the dates asked for."""
    tips: dict[str, str]
    mailmap: str | None

    @cached_property
    def branches(self) -> dict[str, str]:
        """Worked out when first asked for, by which time git is busy with the commits."""
        return history.branches_of(self.commits, Refs(self.tips, self.snapshot.refs.default))


def catch_up(
    before: GitCheckpoint,
    goal: GitCheckpoint,
    snapshot: Snapshot,
    memory: Memory,
    category: str,
    *,
    describe: Callable[[News], Iterator[Item | None]],
    wants: Callable[[float], bool] | None,
    checkpoint_commits: int,
) -> Iterator[Step]:
    """`describe` gives each wanted commit's item, or None. `wants` chooses commits by their time."""
    with snapshot.reader() as read:
        goal = replace(goal, mailmap=mailmap.find(read, snapshot.refs))
        if goal.mailmap != before.mailmap:
            yield Aliases(mailmap.parse(read("cat-file", "blob", goal.mailmap)) if goal.mailmap else ())
        known = before.unfinished.frontier if before.unfinished else before.tips.values()
        # Once a clone has been cut or deepened, its tips no longer say what is stored.
        new = history.unread(read, goal.tips.values(), known if goal.shallow == before.shallow else ())
        frontier, moved = history.frontier_before(new, goal.tips.values()), _moved(read, before, goal, snapshot.refs)

        # This comes first, so that however little of the rest is stored, the next poll knows what was begun.
        yield replace(goal, unfinished=Unfinished(sorted(frontier), moved))
        for lost in _rewritten(read, moved, snapshot.refs, memory, category) if moved else ():
            yield Withdrawal(category, lost)

        wanted = history.within(read, new, wants) if new and wants else new
        yield Expected(len(wanted))
        cut_off = {commit for commit in goal.shallow if memory.item(category, commit)}
        items = describe(News(snapshot, read, new, wanted, goal.tips, goal.mailmap))
        for number, (commit, item) in enumerate(_paired(new, wanted, items), 1):
            if item and commit not in cut_off:  # where a clone ends, a commit seems to add every file
                yield item
            frontier.difference_update(new[commit].split())
            frontier.add(commit)
            if number % checkpoint_commits == 0:
                yield replace(goal, unfinished=Unfinished(sorted(frontier)))
    yield goal


def _paired(
    commits: Iterable[str], wanted: Container[str], items: Iterator[Item | None]
) -> Iterator[tuple[str, Item | None]]:
    for commit in commits:
        yield commit, next(items) if commit in wanted else None
    next(items, None)  # so that `describe` runs to its end


def _moved(read: Reader, before: GitCheckpoint, goal: GitCheckpoint, refs: Refs) -> list[tuple[str, str]]:
    """The refs that may have been rewritten, each with the tip that it had."""
    moved = list(before.unfinished.moved) if before.unfinished else []
    for name, old in before.tips.items():
        # A ref that is gone has not moved, and a detached HEAD moves without rewriting anything.
        if name != "HEAD" and refs.tips.get(name, old) != old:
            # Where a shallow clone ends before it reaches the old tip, nobody can tell.
            is_cut = goal.shallow and history.unread(read, [refs.tips[name]], [old]).keys() & goal.shallow
            moved += [] if is_cut else [(name, old)]
    return moved


def _rewritten(read: Reader, moved: list[tuple[str, str]], refs: Refs, memory: Memory, category: str) -> Iterator[str]:
    """The commits that the former tips of moved refs led to, and no ref leads to now."""
    former = [old for _, old in moved]
    try:
        yield from history.behind(read, former, besides=refs.tips.values())
        return
    except SourceError:
        pass  # git has pruned them or the mirror is new, so only the store still knows them
    standing = set(history.behind(read, refs.tips.values()))
    fallen = {
        key: item for key in memory.keys(category) if key not in standing and (item := memory.item(category, key))
    }
    # A poll that was cut short may have stored a branch's commits and not its tip.
    branches = {name.removeprefix(BRANCHES) for name, old in moved if old not in fallen and old not in standing}
    pending = [*former, *(key for key, item in fallen.items() if item.hints["branch"] in branches)]
    while pending:
        if item := fallen.pop(pending.pop(), None):
            yield item.key
            pending += item.hints.get("parents") or item.data.get("parents", ())
