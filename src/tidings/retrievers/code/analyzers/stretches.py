"""lizard's figures for a file as the sum of those for its stretches, most of which its last version also had.

A stretch ends where a function seems to begin. Whether one really does is left to lizard: it reads the stretch with a
small function, the probe, in that place. Unless it finds the probe there, outside any function or bracket, the
stretch is made longer. The probe ends with whatever closes a string or a comment, so that an open one swallows it.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from operator import sub
from typing import NamedTuple, cast

from tidings.retrievers.code.analyzers.figures import Figures, read

SHORTEST = 1500  # characters; with fewer, the probes would cost more than they save
_REMEMBERED = 50_000
_PROBE = "lizard_probe"
_CLOSERS = "*/ ` \"\"\" ''' )))) ]]]] }}}} >>>>"


class _Language(NamedTuple):
    cut: re.Pattern[str]
    """It ends with the indentation of a function, which is its one group."""
    probe: str
    far_reaching: re.Pattern[str] | None = None
    """What makes lizard read one part of a file by what is in another."""
    heredoc: re.Pattern[str] | None = None
    """Its one group is the label, before whose line there must be no cut."""


_LANGUAGES = {
    "file.py": _Language(
        re.compile(r"\n((?:    (?=def \w+\(\s*(?:self|cls)))?)(?=def )"), f"def {_PROBE}(): pass\n# {_CLOSERS}\n"
    ),
    "file.go": _Language(re.compile(r"\n}\n\n(?://.*\n)*()(?=func )"), f"func (p P) {_PROBE}() {{}}\n// {_CLOSERS}\n"),
    "file.rb": _Language(
        re.compile(r"\n( *)end\n\n(?: *#.*\n)*\1(?=def )"),
        f"def {_PROBE}\nend\n# {_CLOSERS}\n",
        far_reaching=re.compile(r"""<<[-~]?["'`]?[^\W\dA-Z]|\n=begin|\n__END__|%r[^\w\s({\[<]"""),
        heredoc=re.compile(r"""<<[-~]?["'`]?([A-Z]\w*)"""),
    ),
}

_known: dict[object, object] = {}


def figures_of(name: str, text: str) -> Figures:
    language = _LANGUAGES.get(name)
    # A remark to lizard, such as "lizard forgives", holds for what follows.
    if not language or "lizard" in text or (language.far_reaching and language.far_reaching.search(f"\n{text}")):
        return _to_the_end(name, text)
    return Figures(*map(sum, zip(*_stretches(name, text, language), strict=True)))


def _stretches(name: str, text: str, language: _Language) -> Iterator[Figures]:
    start, length = 0, SHORTEST
    while cut := language.cut.search(text, start + length):
        end = cut.end() - len(cut[1])
        if figures := _remembered(_before_probe, name, text[start : cut.end()]):
            yield figures
            start, length = end, SHORTEST
        else:
            length = 2 * (end - start)  # so that all attempts together take linear time
    yield _remembered(_to_the_end, name, text[start:])


def _remembered[Found](measure: Callable[[str, str], Found], name: str, text: str) -> Found:
    key = measure, name, hashlib.sha256(text.encode()).digest()
    if key not in _known:
        if len(_known) >= _REMEMBERED:
            _known.clear()
        _known[key] = measure(name, text)
    return cast(Found, _known[key])


def _to_the_end(name: str, text: str) -> Figures:
    return read(name, text).figures


def _before_probe(name: str, text: str) -> Figures | None:
    """None unless a function could begin after the text."""
    language = _LANGUAGES[name]
    if language.heredoc and _ends_in_heredoc(language.heredoc, text):
        return None
    figures, functions, tokens, ends_in_function = read(name, text + language.probe)
    if ends_in_function or not functions or functions[-1].name != _PROBE:
        return None
    count = Counter(tokens)
    if (count["("], count["["], count["{"] + count["${"]) != (count[")"], count["]"], count["}"]):
        return None
    return Figures(*map(sub, figures, _remembered(_to_the_end, name, language.probe)))


def _ends_in_heredoc(opener: re.Pattern[str], text: str) -> bool:
    labels: set[str] = set()
    for line in text.split("\n") if "<<" in text else ():
        labels.discard(line.strip())
        labels.update(opener.findall(line))
    return bool(labels)
