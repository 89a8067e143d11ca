"""Git histories beside Perceval and PyDriller. Perceval is spared its clone and its update."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.agreement import items
from benchmarks.interfaces import Source, compare
from benchmarks.measuring import PERCEVAL, TIDINGS, Row, run, side_by_side
from benchmarks.plan import Plan
from benchmarks.pydriller import PyDriller
from benchmarks.repositories import EVERY_REF, beginning, latest, name_of

_LOG = ("log", "--raw", "--numstat", "--pretty=fuller", "--decorate=full", "--parents", "-M", "-C", "-c", *EVERY_REF)


def rows(plan: Plan) -> Iterator[Row]:
    with plan.databases() as new_database:
        small = _source(beginning(plan.repositories[0], 200, plan.folder()), plan)
        yield from compare(replace(small, fetch_target=None, sync_target=None, unchanged=None), plan, new_database)
        for repository in (*plan.repositories, *plan.many_merges):
            yield from compare(_source(repository, plan), plan, new_database)
            yield _beside_pydriller(repository, plan)


def _source(repository: Path, plan: Plan) -> Source:
    clone = ["--git-path", plan.folder() / "clone"]
    run([PERCEVAL, "git", repository, *clone, "--from-date", "2099-01-01"])
    return Source(
        name_of(repository),
        repository,
        ["git", repository],
        fetch_target=3 if repository in plan.many_merges else 2,
        sync_target=1.2,
        peer_flags=[*clone, "--no-update"],
        floor=["git", "-C", repository, *_LOG],
        unchanged=[*clone, "--latest-items"],
    )


def _beside_pydriller(repository: Path, plan: Plan) -> Row:
    window, output = latest(repository, plan.size(1000)), plan.folder() / "ours"
    peer = PyDriller(repository, window.commits, ["added_lines", "deleted_lines"], plan.folder())
    fetch = partial(run, [TIDINGS, "fetch", "git", repository, *window.flags, "--json-line"], output)
    times = side_by_side(plan.rounds, peer.read, fetch)
    ours = {
        item["data"]["commit"]: {
            file.get("newfile", file["file"]): [
                int(file.get(count, "-").replace("-", "0")) for count in ("added", "removed")
            ]
            for file in item["data"]["files"]
        }
        for item in items(output)
    }
    remark = f"the last {len(window.commits):,} commits, {peer.agreement(ours)}"
    return Row(f"Files and line counts, {name_of(repository)}", *times, remark, "PyDriller", target=2)
