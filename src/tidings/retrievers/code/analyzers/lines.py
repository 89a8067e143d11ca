"""Lines of code, comment and nothing, by cloc's definitions. lizard finds the comments, or else tokei does."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any

lazy import lizard
lazy import pytokei
lazy from pytokei import LanguageType

from tidings.model import Json
from tidings.retrievers.code.analyzer import Analyzer, File, Tree, sound

_DOCSTRING_QUOTES = ('"""', "'''")
# tokei takes the whole of a document for a comment, or none of it.
_COMMENTS_IN_PROSE = {
    "Markdown": re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL),
    "ReStructuredText": re.compile(r"^\.\..*(?:\n[ \t.].*)*", re.MULTILINE),
}

# cloc goes by how a line begins in these, and lizard's tokenizer loses its way in their many kinds of quotes.
_COMMENTS_IN_SCRIPTS = {
    "ruby": re.compile(r"^(?:(?!\A#!)[ \t]*#.*|=begin\b.*(?:\n(?!=end\b).*)*(?:\n.*)?)", re.MULTILINE),
    "perl": re.compile(
        r"^(?:(?!\A#!)[ \t]*#.*|=(?!cut)[a-z].*(?:\n(?!=cut\b).*)*(?:\n.*)?|__(?:END|DATA)__(?s:.*))", re.MULTILINE
    ),
}

_languages: dict[tuple[str, str], LanguageType | None] = {}


class Lines(Analyzer):
    category = "code_language_lines"
    version = "2"
    tools = ("lizard", "pytokei")
    whole_tree = True

    def load(self) -> None:
        _ = lizard  # resolves the lazy import

    def reads_as(self, path: str) -> str:
        return "CMakeLists.txt" if path.endswith("CMakeLists.txt") else super().reads_as(path)

    def analyze(self, file: File) -> Json:
        if not (language := language_of(file)):
            return {}
        if kind := lizard.get_reader_for(file.name):
            reader = kind(lizard.FileInfoBuilder(file.name))
            comments = comment_lines(file.text, reader.generate_tokens(file.text), reader)
            return counts(file, comments) | {"language": language.name()}
        return count(file) | {"language": language.name()}

    def summarize(self, tree: Tree) -> object:
        return by_language(list(sound(tree.results).values()))


def by_language(results: Sequence[Json]) -> Json:
    totals: Json = {}
    for result in results:
        if "language" in result:
            total = totals.get(result["language"]) or totals.setdefault(result["language"], Counter())
            total["total_files"] += 1
            for name in "blanks", "comments", "loc":
                total[name] += result[name]
    return {language: dict(total) for language, total in totals.items()}


def comment_lines(text: str, tokens: Iterable[str], reader: Any) -> int:
    """With lizard's reader of the text's language, and the tokens that it made."""
    if pattern := _COMMENTS_IN_SCRIPTS.get(reader.language_names[0]):
        return _lines_that_match(pattern, _filled(text))
    tokens = list(tokens)
    quotes = _DOCSTRING_QUOTES if "python" in reader.language_names else ()
    comments = {
        token: "\n" * token.endswith("\n")
        for token in filterfalse(str.isidentifier, set(tokens))
        if reader.get_comment_from_token(token) is not None or token.startswith(quotes)
    }
    if text.startswith("#!"):
        tokens[0] = "code"
    code = "".join(map(comments.get, tokens, tokens))
    return len(_filled("".join(tokens))) - len(_filled(code))


def count(file: File) -> Json:
    """For a language that lizard does not know. A file in no language has no lines."""
    language = language_of(file)
    if not language:
        return {"loc": 0, "blanks": 0, "comments": 0}
    lines = _filled(file.text)
    if pattern := _COMMENTS_IN_PROSE.get(language.name()):
        comments = _lines_that_match(pattern, lines)
    elif language.is_literate():
        comments = 0
    elif language.multi_line_comments():  # without the blank lines, which tokei would count into comments and strings
        comments = sum(found.comments for found in _tokei(file, "\n".join(lines)).values())
    else:
        markers = tuple(language.line_comments())
        comments = sum(line.lstrip().startswith(markers) for line in lines[file.text.startswith("#!") :])
    return counts(file, comments)


def language_of(file: File) -> LanguageType | None:
    key = file.name, (file.text.partition("\n")[0][:100] if file.text.startswith("#!") else "")
    if key not in _languages:
        _languages[key] = next(iter(_tokei(file, f"{key[1]}\n")), None)
    return _languages[key]


def _tokei(file: File, text: str) -> dict[LanguageType, Any]:
    languages = pytokei.Languages()
    with replace(file, content=text.encode()).saved() as path:
        languages.get_statistics([str(path)], [], pytokei.Config())
    return {kind: language.summarise() for kind, language in languages.get_languages().items()}


def _filled(text: str) -> list[str]:
    return list(filter(str.strip, text.split("\n")))


def _lines_that_match(pattern: re.Pattern[str], lines: list[str]) -> int:
    return len(lines) - len(_filled(pattern.sub("", "\n".join(lines))))


def counts(file: File, comments: int) -> Json:
    text = file.text
    lines, filled = text.count("\n") + (text[-1:] not in ("", "\n")), len(_filled(text))
    return {"loc": filled - comments, "blanks": lines - filled, "comments": comments}
