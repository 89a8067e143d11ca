"""What lizard finds in a text, as sums."""

from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr
from io import StringIO
from typing import Any, NamedTuple

lazy import lizard

from tidings.retrievers.code.analyzer import Unfit
from tidings.retrievers.code.analyzers.lines import comment_lines


class Figures(NamedTuple):
    comments: int
    loc: int
    tokens: int
    functions: int
    ccn: int
    loc_in_functions: int
    tokens_in_functions: int


class Reading(NamedTuple):
    figures: Figures
    functions: list[Any]
    """lizard's, in the order in which they end."""
    tokens: list[str]
    ends_in_function: bool


def read(name: str, text: str) -> Reading:
    tokens: list[str] = []
    comments, context = 0, None

    def count_comments(generated: Iterable[str], reader: Any) -> Iterator[str]:
        nonlocal comments, context
        tokens.extend(generated)  # which also makes lizard faster
        comments, context = comment_lines(text, tokens, reader), reader.context
        return iter(tokens)

    with redirect_stderr(StringIO()) as complaints:
        found = lizard.FileAnalyzer([count_comments, *lizard.get_extensions([])]).analyze_source_code(name, text)
    if context is None or "RecursionError" in complaints.getvalue():
        raise Unfit("unparsable: nested too deeply")
    functions = found.function_list
    within = sum(function.nloc for function in functions), sum(function.token_count for function in functions)
    figures = Figures(comments, found.nloc, found.token_count, len(functions), found.CCN, *within)
    return Reading(figures, functions, tokens, context.current_function is not context.global_pseudo_function)
