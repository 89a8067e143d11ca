"""Code analysis beside Graal and PyDriller.

Tidings reads a repository's last 150 commits from a cold cache, and so does PyDriller. Graal reads the last few, and
its time for the rest is extrapolated, less its start-up. What describes a whole tree is timed on one repository, that
with the fewest files, since Graal takes minutes for one commit of a large one.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.agreement import items, require_all
from benchmarks.measuring import GRAAL, TIDINGS, Command, Row, peak_megabytes, run, seconds, side_by_side
from benchmarks.plan import Plan
from benchmarks.pydriller import PyDriller
from benchmarks.repositories import Window, git, latest, name_of

COMMITS = 150
_LIZARDS = {"loc", "ccn", "tokens", "num_funs", "avg_ccn", "avg_loc", "avg_tokens"}
_FEWEST_MODULES = 10

Analyses = dict[str, Any]
"""By commit."""


class Work(NamedTuple):
    name: str
    backend: str
    category: str
    target: float = 10
    graals_steps: int = 1
    """How much Graal is timed on. A commit is a step, and so is each changed file for which it starts a program."""
    flags: Command = ()

    def arguments(self, repository: Path) -> Command:
        return [self.backend, repository, "--category", self.category, *self.flags, "--json-line"]


CHANGED = Work("Complexity of changed files", "cocom", "code_complexity_lizard_file", 60, graals_steps=70)
TREE = Work("Complexity of whole trees", "cocom", "code_complexity_lizard_repository", 500)
CLOC = Work("cloc", "colang", "code_language_cloc", graals_steps=6)
OF_PYTHON = (
    Work("flake8", "coqua", "code_quality_flake8", graals_steps=4),
    Work("bandit", "covuln", "code_vulnerabilities", graals_steps=4),
    Work("pylint", "coqua", "code_quality_pylint"),
)


def rows(plan: Plan) -> Iterator[Row]:
    os.environ["PATH"] += f"{os.pathsep}{GRAAL.parent}"  # for the tools that Graal runs
    for repository in plan.repositories:
        yield from _compare(CHANGED, repository, plan)

    files = {each: git(each, "ls-tree", "-r", "--name-only", "HEAD") for each in plan.repositories}
    smallest = min(files, key=lambda each: len(files[each]))
    yield from _compare(TREE, smallest, plan)
    yield from _whole_history(smallest, plan)
    yield from _compare(CLOC, smallest, plan)

    if packages := sorted(_packages(files)):
        _, repository, package = packages[0]
        for work in OF_PYTHON:
            yield from _compare(work._replace(flags=["--entrypoint", package]), repository, plan)


def _packages(files: dict[Path, list[str]]) -> Iterator[tuple[int, Path, str]]:
    """The outermost Python packages, other than tests and tiny ones, each with its number of modules."""
    for repository, paths in files.items():
        folders = {Path(path).parent for path in paths if path.endswith("/__init__.py") and "test" not in path}
        for folder in folders:
            modules = sum(path.startswith(f"{folder}/") and path.endswith(".py") for path in paths)
            if folder.parent not in folders and modules >= _FEWEST_MODULES:
                yield modules, repository, str(folder)


def _compare(work: Work, repository: Path, plan: Plan) -> Iterator[Row]:
    window, output = latest(repository, plan.size(COMMITS)), plan.folder() / "ours"

    def fetch() -> None:
        run([TIDINGS, "fetch", *work.arguments(repository), *window.flags, "--data", plan.folder()], output)

    (our_time,) = side_by_side(plan.rounds, fetch)
    ours = _analyses(output)
    steps = {commit: 1 + (len(analysis) if work is CHANGED else 0) for commit, analysis in ours.items()}
    sample = 1 + sum(total < plan.size(work.graals_steps) for total in accumulate(map(steps.get, window.commits[:-1])))
    start_up, _ = _graal(work, repository, 0, plan)
    timed, theirs = _graal(work, repository, sample, plan)
    their_time = start_up + (timed - start_up) * sum(steps.values()) / sum(steps.get(commit, 1) for commit in theirs)
    if work is CLOC:  # a merge's parent may be older than the window
        theirs = {commit: theirs[commit] for commit in theirs.keys() & ours.keys()}
    require_all(set(theirs), set(ours))

    label = f"{work.name}, {name_of(repository)}"
    remark = f"{len(ours)} commits, Graal extrapolated from {len(theirs)}; {_agreement(theirs, ours)}"
    yield Row(label, their_time, our_time, remark, "Graal", target=work.target)
    if work is CHANGED:
        their_time, remark = _pydriller(repository, window, ours, plan)
        yield Row(label, their_time, our_time, remark, "PyDriller", target=2)


def _graal(work: Work, repository: Path, commits: int, plan: Plan) -> tuple[float, Analyses]:
    folder, flags = plan.folder(), latest(repository, commits).flags
    if work is CLOC:  # which takes no notice of dates
        git(folder, *(("clone", f"--depth={commits}", repository.as_uri()) if commits else ("init",)), "-q", "latest")
        repository, flags = folder / "latest", []
    places = ["--git-path", folder / "mirror", "--worktree-path", folder / "trees"]
    taken = seconds(partial(run, [GRAAL, *work.arguments(repository), *flags, *places], folder / "output"))
    return taken, _analyses(folder / "output")


def _pydriller(repository: Path, window: Window, ours: Analyses, plan: Plan) -> tuple[float, str]:
    peer = PyDriller(repository, window.commits, ["nloc", "complexity", "token_count"], plan.folder())
    (taken,) = side_by_side(plan.rounds, peer.read)
    figures = {
        commit: {file["file_path"]: [file.get(name) for name in ("loc", "ccn", "tokens")] for file in files}
        for commit, files in ours.items()
    }
    return taken, f"{peer.agreement(figures)}; it leaves out merges, comments and blanks"


def _whole_history(repository: Path, plan: Plan) -> Iterator[Row]:
    window, start = latest(repository, plan.size(5000)), time.perf_counter()
    peak = peak_megabytes([TIDINGS, "fetch", *TREE.arguments(repository), *window.flags, "--data", plan.folder()])
    label = f"whole trees, {len(window.commits):,} commits of {name_of(repository)}"
    yield Row(f"Time for {label}", None, time.perf_counter() - start, budget=60)
    yield Row(f"Memory for {label}", None, peak, unit="MB", budget=500)


def _analyses(path: Path) -> Analyses:
    return {item["data"]["commit"]: item["data"]["analysis"] for item in items(path)}


def _agreement(theirs: Analyses, ours: Analyses) -> str:
    if not any(isinstance(analysis, list) for analysis in theirs.values()):
        return f"{sum(analysis == ours[commit] for commit, analysis in theirs.items())} equal"
    tally = Counter()
    for commit, files in theirs.items():
        mine = {file["file_path"]: file for file in ours[commit]}
        for file in files:
            if file.get("ccn") is not None:
                same = {name for name, value in file.items() if mine.get(file["file_path"], {}).get(name) == value}
                tally += Counter(files=1, lizard=same >= file.keys() & _LIZARDS, cloc=same >= {"blanks", "comments"})
    return f"of {tally['files']} files, {tally['lizard']} equal in lizard's figures and {tally['cloc']} in cloc's"
