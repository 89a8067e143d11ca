"""PyDriller as a peer. It has no command, so `drilling.py` runs as one in PyDriller's own environment."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks.agreement import items, require_all
from benchmarks.measuring import ROOT, run
from benchmarks.repositories import git

PYTHON = ROOT / ".peers" / "pydriller" / "bin" / "python"

Figures = dict[str, dict[str, list[object]]]
"""By commit and path."""


class PyDriller:
    """Reads these attributes of each file that the commits changed. It gives no files for a merge."""

    def __init__(self, repository: Path, commits: Iterable[str], attributes: Iterable[str], folder: Path) -> None:
        git(folder, "clone", "--quiet", "--shared", "--no-checkout", repository, "clone")  # it writes to the config
        (folder / "commits").write_text(json.dumps(list(commits)))
        command = [PYTHON, Path(__file__).with_name("drilling.py"), folder / "clone", folder / "commits"]
        self._output = folder / "output"
        self.read: Callable[[], None] = partial(run, [*command, *attributes], self._output)

    def agreement(self, ours: Figures) -> str:
        theirs = {line["commit"]: line["files"] for line in items(self._output)}
        require_all(set(theirs), set(ours))
        equal = [
            ours[commit].get(path) == figures
            for commit, files in theirs.items()
            for path, figures in files.items()
            if None not in figures
        ]
        return f"{sum(equal):,} of {len(equal):,} files equal"
