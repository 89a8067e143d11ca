"""Analyses of the code at each commit of a git repository, with Graal's categories and fields."""

from typing import ClassVar

from tidings.fetching.git import BRANCHES
from tidings.model import Item
from tidings.retrievers.code import overview
from tidings.retrievers.code.analyzer import Analyzer, File, Tree, Unfit
from tidings.retrievers.code.analyzers import cloc, complexity, imports, licenses, lines, manifests, python
from tidings.retrievers.code.backend import Analysis
from tidings.retrievers.code.stored import whole_tree
from tidings.retrievers.code.trees import Change, Trees, result_of
from tidings.retrievers.git import forges
from tidings.retrievers.git.catching_up import News
from tidings.text import to_json

__all__ = [
    "Analysis",
    "Analyzer",
    "CoCom",
    "CoDep",
    "CoLang",
    "CoLic",
    "CoQua",
    "CoVuln",
    "File",
    "Tree",
    "Unfit",
    "whole_tree",
]

_ALL_BUT_DATES = ("Author", "Commit", "files", "parents", "refs")


class CoCom(Analysis):
    """Complexity, functions and lines at each commit."""

    version = "0.5.1"
    analyzers = (complexity.LizardFile, complexity.LizardRepository)
    other_names: ClassVar = {"code_complexity": "code_complexity_lizard_file"}
    nearest: ClassVar = {
        "code_complexity_scc_file": "code_complexity_lizard_file",
        "code_complexity_scc_repository": "code_complexity_lizard_repository",
    }
    left_out = ("files", "refs")

    @property
    def needs_whole_tree(self) -> bool:
        return self.is_stored or self.analyzer.whole_tree

    def annotate(self, item: Item, change: Change) -> None:
        if not self.is_stored:
            item.data["files"] = [path for path in sorted(change.after) if "/." not in path and path[0] != "."]
            return
        item.hints["size"] = overview.Size.of([version.result for version in change.after.values() if version])
        item.hints["shifts"] = shifts = []
        for file in change.commit.files:
            path = file.get("newfile") or file["file"]
            before, after = result_of(change.before, file["file"]), result_of(change.after, path)
            if (sizes := (overview.Size.of([before]), overview.Size.of([after])))[0] != sizes[1]:
                shifts.append(overview.Shift(path, *sizes))

    def conclude(self, news: News, trees: Trees) -> None:
        refs, memory = news.snapshot.refs, self.context.memory
        chosen = (BRANCHES + branch.removeprefix(BRANCHES) for branch in self.options.branches or ())
        branch = next((name for name in (*chosen, refs.default, *refs.tips) if name in refs.tips), None)
        if (
            self.is_stored
            and branch
            and (points := overview.points(news.read, refs.tips[branch], memory, self.category))
        ):
            spots = overview.hotspots(news.read, points[-1], trees.results_at(points[-1].commit), news.mailmap)
            home = forges.home(self.remote(news.snapshot))
            memory.put(overview.NAME, to_json(overview.Overview(home, branch.removeprefix(BRANCHES), points, spots)))


class CoDep(Analysis):
    """Python imports, or declared dependencies, at each commit."""

    version = "0.4.0"
    analyzers = (imports.Imports, manifests.Manifests)
    nearest: ClassVar = {
        "code_dependencies_pyreverse": "code_dependencies_imports",
        "code_dependencies_jadolint": "code_dependencies_manifests",
    }
    left_out = _ALL_BUT_DATES


class CoLang(Analysis):
    """Files and lines by language at each commit."""

    version = "0.2.0"
    analyzers = (lines.Lines, cloc.Cloc)
    nearest: ClassVar = {"code_language_linguist": "code_language_lines"}


class CoLic(Analysis):
    """Licences and copyrights in the files that each commit changed."""

    version = "0.6.0"
    analyzers = (licenses.Spdx, licenses.ScanCode)
    nearest: ClassVar = {"code_license_nomos": "code_license_spdx"}
    other_names: ClassVar = {"code_license_scancode_cli": "code_license_scancode"}


class CoQua(Analysis):
    """What pylint or flake8 says of the Python code at each commit."""

    version = "0.4.0"
    analyzers = (python.Pylint, python.Flake8)
    nearest: ClassVar = {"code_quality_jadolint": "code_quality_flake8, for Python; none checks Dockerfiles"}
    left_out = _ALL_BUT_DATES


class CoVuln(Analysis):
    """What bandit finds in the Python code at each commit."""

    version = "0.3.0"
    analyzers = (python.Bandit,)
    left_out = _ALL_BUT_DATES
