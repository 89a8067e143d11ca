"""Questions about the graph of commits."""

from collections.abc import Callable, Iterable, Mapping
from io import BytesIO

from tidings.fetching.git import BRANCHES, TAGS, Reader, Refs
from tidings.times import LATEST


def unread(read: Reader, tips: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The commits behind `tips` and not behind `known`, each with its parents, which come before it."""
    question = ("rev-list", "--ignore-missing", "--topo-order", "--reverse", "--parents", "--stdin")
    lines = BytesIO(read(*question, lines=[*tips, *(f"^{commit}" for commit in known)]))
    return {commit: parents for commit, _, parents in (line.decode().rstrip().partition(" ") for line in lines)}


def frontier_before(new: Mapping[str, str], tips: Iterable[str]) -> set[str]:
    """The commits that were read before and that the new ones or the tips lead to."""
    return {
        *tips,
        *(parent for parents in new.values() for parent in parents.split() if parent not in new),
    } - new.keys()


def behind(read: Reader, tips: Iterable[str], besides: Iterable[str] = ()) -> list[str]:
    """Unlike `unread`, this fails if a tip is missing."""
    return read("rev-list", "--stdin", lines=[*tips, *(f"^{commit}" for commit in besides)]).decode().split()


def branches_of(new: Mapping[str, str], refs: Refs) -> dict[str, str]:
    """For each new commit on a branch, that branch: the default one if it can be, and otherwise the first by name."""
    names = sorted((name for name in refs.tips if name.startswith(BRANCHES)), key=lambda name: name != refs.default)
    branch_of: dict[str, str] = {}
    for name in names:
        pending, branch = [refs.tips[name]], name.removeprefix(BRANCHES)
        while pending:
            commit = pending.pop()
            if commit in new and commit not in branch_of:
                branch_of[commit] = branch
                pending += new[commit].split()
    return branch_of


def decorations(refs: Refs) -> dict[str, list[str]]:
    """The refs at each commit, in the words and the order of `git log --decorate=full`."""
    at: dict[str, list[str]] = {}
    if refs.default:
        at[refs.tips[refs.default]] = ["HEAD" if refs.default == "HEAD" else f"HEAD -> {refs.default}"]
    for name, commit in reversed(refs.tips.items()):
        if name != refs.default:
            at.setdefault(commit, []).append(f"tag: {name}" if name.startswith(TAGS) else name)
    return at


def within(read: Reader, commits: Mapping[str, str], wants: Callable[[float], bool]) -> dict[str, str]:
    """Those committed at a wanted time, or at one that git cannot read."""
    words = read("rev-list", "--no-walk=unsorted", "--stdin", "--timestamp", lines=commits).decode().split()
    times = zip(map(int, words[::2]), words[1::2], strict=True)
    timely = {commit for time, commit in times if wants(time) or not 0 < time < LATEST}
    return {commit: parents for commit, parents in commits.items() if commit in timely}
