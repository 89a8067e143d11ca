"""Complexity and functions, from lizard."""

from typing import Any

lazy import lizard
lazy from lizard_languages import get_reader_for  # importing lizard itself changes sys.path

from tidings.model import Json
from tidings.retrievers.code.analyzer import BINARY, File, Tree
from tidings.retrievers.code.analyzers import figures, lines, stretches

_LINES = ("loc", "blanks", "comments")
_TOTALS = (*_LINES, "ccn", "tokens", "num_funs")
_UNKNOWN = dict.fromkeys((*_TOTALS, "avg_ccn", "avg_loc", "avg_tokens"))


class LizardFile(lines.Lines):
    category = "code_complexity_lizard_file"
    whole_tree = False

    def analyze(self, file: File) -> Json:
        if not lizard.get_reader_for(file.name):
            return lines.count(file)
        file.refuse_minified()
        if self.details:  # the names and lines of functions depend on what comes before them
            found = figures.read(file.name, file.text)
            return _result(file, found.figures) | {"funs": list(map(_function, found.functions))}
        return _result(file, stretches.figures_of(file.name, file.text))

    def entry(self, path: str, result: Json | None) -> Json:
        if result is None:
            return {"file_path": path, **_UNKNOWN, **({"funs": []} if self.details else {})}
        entry = {"file_path": path, "ext": path.rpartition(".")[2], **result}
        if "error" in result:
            return (dict.fromkeys(_LINES, 0) if result["error"] == BINARY else _UNKNOWN) | entry
        return entry


class LizardRepository(LizardFile):
    category = "code_complexity_lizard_repository"
    whole_tree = True

    def accepts(self, path: str) -> bool:
        return get_reader_for(self.reads_as(path)) is not None

    def analyze(self, file: File) -> Json:
        return {name: value for name, value in super().analyze(file).items() if not name.startswith("avg_")}

    def summarize(self, tree: Tree) -> list[Json]:
        unknown, changed = dict.fromkeys(_TOTALS), tree.changed
        return [
            {**unknown, **result, "file_path": path, "in_commit": path in changed}
            for path, result in tree.listed.items()
        ]


def _result(file: File, found: figures.Figures) -> Json:
    def average(total: int) -> float:
        return total / found.functions if found.functions else 0

    return lines.counts(file, found.comments) | {
        "loc": found.loc,
        "ccn": found.ccn,
        "tokens": found.tokens,
        "num_funs": found.functions,
        "avg_ccn": average(found.ccn),
        "avg_loc": average(found.loc_in_functions),
        "avg_tokens": average(found.tokens_in_functions),
    }


def _function(function: Any) -> Json:
    return {
        "name": function.name,
        "ccn": function.cyclomatic_complexity,
        "tokens": function.token_count,
        "loc": function.nloc,
        "lines": function.length,
        "args": function.parameter_count,
        "start": function.start_line,
        "end": function.end_line,
    }
