"""Style, quality and security of Python code, from flake8, pylint and bandit."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

lazy from astroid import MANAGER
lazy from bandit.core.config import BanditConfig
lazy from bandit.core.manager import BanditManager
lazy from flake8.api.legacy import StyleGuide
lazy from flake8.formatting.base import BaseFormatter
lazy from flake8.main.application import Application
lazy from pylint.lint import PyLinter, Run
lazy from pylint.reporters import CollectingReporter

from tidings.model import Json
from tidings.retrievers.code.analyzer import Analyzer, File, Tree, Unfit, sound

_LEVELS = ("undefined", "low", "medium", "high")
# Seen alone, a file would fail these for want of the others.
_ACROSS_FILES = "import-error,no-name-in-module,relative-beyond-top-level,wrong-import-order,import-self"


class PythonAnalyzer(Analyzer):
    whole_tree = True
    piece_bytes = 60_000

    def accepts(self, path: str) -> bool:
        return path.endswith(".py")

    def reads_as(self, path: str) -> str:
        """Never the file's own name: pylint puts its folder on the import path, where it could pass for a library."""
        return "__init__.py" if f"/{path}".endswith("/__init__.py") else "analyzed_file.py"

    def edition(self) -> str:
        return f"{super().edition()} python {sys.version_info.major}.{sys.version_info.minor}"

    def findings(self, tree: Tree, kind: str, path_field: str) -> Json:
        if not self.details:
            return {}
        listed = tree.listed.items()
        return {kind: [{path_field: path, **found} for path, result in listed for found in result.get(kind, ())]}


class Flake8(PythonAnalyzer):
    category = "code_quality_flake8"
    tools = ("flake8", "pycodestyle", "pyflakes")
    version = "2"

    def analyze(self, file: File) -> Json:
        file.refuse_minified()
        application, found = _flake8()
        found.clear()
        with file.saved() as path:
            application.options.filenames, application.catastrophic_failure = [str(path)], False
            application.run_checks()
        if application.catastrophic_failure:  # it would now report what it found in the file before
            raise Unfit("the analyser failed: one of flake8's checks crashed")
        application.report_errors()
        result: Json = {"warnings": len(found)} | ({"lines": list(found)} if self.details else {})
        fatal = next((each for each in found if each["type_of_warning"] in ("E999", "E902")), None)
        return result | ({"error": f"unparsable: {fatal['description']}"} if fatal else {})  # which is also a warning

    def summarize(self, tree: Tree) -> Json:
        warnings = sum(result.get("warnings", 0) for result in tree.results.values())
        return {"warnings": warnings} | self.findings(tree, "lines", "file_path")


@cache
def _flake8() -> tuple[Any, list[Json]]:
    """flake8 with no settings but its defaults, and the list that it reports into."""
    found: list[Json] = []

    class Collector(BaseFormatter):  # type: ignore[misc]
        def handle(self, error: Any) -> None:
            place = {"line": str(error.line_number), "column": str(error.column_number)}
            found.append(place | {"type_of_warning": error.code, "description": error.text})

    application = Application()
    application.initialize(["--isolated", "--jobs=1"])
    StyleGuide(application).init_report(Collector)
    return application, found


class Pylint(PythonAnalyzer):
    category = "code_quality_pylint"
    tools = ("pylint", "astroid")
    piece_bytes = 1

    def analyze(self, file: File) -> Json:
        file.refuse_minified()
        reporter, flags = (
            CollectingReporter(),
            [f"--rcfile={os.devnull}", "--persistent=n", f"--disable={_ACROSS_FILES}"],
        )
        with file.saved() as path:
            # When it crashes it saves the source in a report, by default in the user's home.
            PyLinter.crash_file_path = str(path.with_name("crash.txt")).replace("%", "%%")
            if path.name == "__init__.py":
                package = path.with_name("analyzed_file")
                package.mkdir()
                path = path.rename(package / path.name)  # noqa: PLW2901
            try:
                statistics = Run([*flags, str(path)], reporter=reporter, exit=False).linter.stats
            finally:
                MANAGER.astroid_cache.pop("analyzed_file", None)
        if fatal := next((each for each in reporter.messages if each.msg_id[0] == "F" or each.msg_id == "E0001"), None):
            raise Unfit(f"unparsable: {fatal.symbol}, at line {fatal.line}")
        messages = [
            f"{each.line}:{each.column}: {each.msg_id}: {each.msg} ({each.symbol})" for each in reporter.messages
        ]
        penalty = 5 * statistics.error + statistics.warning + statistics.refactor + statistics.convention
        result: Json = {"warnings": len(messages), "statements": statistics.statement, "penalty": penalty}
        return result | ({"messages": messages} if self.details else {})

    def summarize(self, tree: Tree) -> Json:
        results = sound(tree.results).values()
        statements, penalty = (sum(result[name] for result in results) for name in ("statements", "penalty"))
        summary: Json = {
            "quality": f"{max(0, 10 - 10 * penalty / statements):.2f}" if statements else None,  # pylint's formula
            "num_modules": sum(result["warnings"] > 0 for result in results),
            "warnings": sum(result["warnings"] for result in results),
        }
        if self.details:
            names = module_names(tree)
            summary["modules"] = {}
            for path, result in sound(tree.listed).items():
                for message in result["messages"]:
                    summary["modules"].setdefault(names[path], []).append(f"{path}:{message}")
        return summary


def module_names(tree: Tree) -> dict[str, str]:
    """The dotted name of each file, starting from the outermost package that it is in."""
    names = {}
    for path in tree.results:
        parts = path.removesuffix(".py").split("/")
        start = len(parts) - 1
        while start and "/".join([*parts[:start], "__init__.py"]) in tree.results:
            start -= 1
        names[path] = ".".join(parts[start:]).removesuffix(".__init__")
    return names


@contextmanager
def _no_home() -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(HOME=os.devnull, XDG_CACHE_HOME=os.devnull)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


class Bandit(PythonAnalyzer):
    category = "code_vulnerabilities"
    tools = ("bandit",)

    def analyze(self, file: File) -> Json:
        file.refuse_minified()
        with _no_home():  # importing bandit runs its plug-in loader, which would write a cache there
            manager = BanditManager(BanditConfig(), "file", quiet=True)
        with file.saved() as path:
            manager.files_list = [str(path)]
            manager.run_tests()
        if manager.skipped:
            raise Unfit(f"unparsable: {manager.skipped[0][1]}")
        vulns = [
            {
                "line": issue.lineno,
                "severity": issue.severity.lower(),
                "confidence": issue.confidence.lower(),
                "descr": f"[{issue.test_id}:{issue.test}] {issue.text}".lower(),
            }
            for issue in manager.get_issue_list()
        ]
        result: Json = {"loc_analyzed": manager.metrics.data["_totals"]["loc"], "num_vulns": len(vulns)}
        for scale in "severity", "confidence":
            result[f"by_{scale}"] = dict(Counter(vuln[scale] for vuln in vulns))
        return result | ({"vulns": vulns} if self.details else {})

    def summarize(self, tree: Tree) -> Json:
        results = sound(tree.results).values()
        summary: Json = {name: sum(result[name] for result in results) for name in ("loc_analyzed", "num_vulns")}
        for scale in "by_severity", "by_confidence":
            summary[scale] = {level: sum(result[scale].get(level, 0) for result in results) for level in _LEVELS}
        return summary | self.findings(tree, "vulns", "file")
