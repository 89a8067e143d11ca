"""What the web page shows of a repository's complexity. Each poll leaves it ready, however long the history is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct, convert

from tidings.fetching.git import Reader
from tidings.model import Json, Memory

NAME = "overview"
POINTS = 120
HOTSPOTS = 25
RECENT_SECONDS = 365 * 86400
_AUTHORS = 20
_MOST_FILES_OF_A_CHANGE = 100  # a commit that touches more is a reformat or a move, and says nothing of any one file


class Size(Struct, frozen=True, array_like=True):
    """Of the files in the languages that lizard knows."""

    ccn: int = 0
    loc: int = 0
    num_funs: int = 0
    files: int = 0

    @classmethod
    def of(cls, results: Iterable[Json | None]) -> Size:
        known = [result for result in results if result and "ccn" in result]
        ccn, loc, functions = (sum([result[name] for result in known]) for name in ("ccn", "loc", "num_funs"))
        return cls(ccn, loc, functions, len(known))


class Shift(Struct, frozen=True, array_like=True):
    """What a commit did to a file, against its first parent."""

    path: str
    before: Size
    after: Size


class Point(Struct, frozen=True, array_like=True):
    time: float
    commit: str
    size: Size


class Author(Struct, frozen=True, array_like=True):
    name: str
    email: str
    proper_name: str
    """After the .mailmap."""


class Hotspot(Struct, frozen=True):
    path: str
    size: Size
    changes: int
    authors: list[tuple[Author, int]]
    """With their number of changes, most first."""


class Overview(Struct, frozen=True):
    home: str
    branch: str
    points: list[Point]
    hotspots: list[Hotspot]


def points(read: Reader, tip: str, memory: Memory, category: str) -> list[Point]:
    """The branch's own line of commits, thinned to the last one of each stretch of time."""
    analyzed = set(memory.keys(category))
    line: list[tuple[int, str]] = []
    for row in read("rev-list", "--first-parent", "--timestamp", tip).decode().splitlines():
        time, commit = row.split()
        if commit in analyzed:  # a commit with a wrong clock is put no later than its child
            line.append((min(int(time), line[-1][0]) if line else int(time), commit))
    if len(line) > POINTS:
        stretch = max((line[0][0] - line[-1][0]) // POINTS, 1)
        line = [*reversed({each[0] // stretch: each for each in reversed(line[:-1])}.values()), line[-1]]
    items = ((time, memory.item(category, commit)) for time, commit in reversed(line))
    return [Point(time, item.key, convert(item.hints["size"], Size)) for time, item in items if item]


def hotspots(read: Reader, tip: Point, results: Mapping[str, Json], mailmap: str | None) -> list[Hotspot]:
    """The files with the greatest product of complexity and changes in the year up to the tip."""
    settings = ("-c", f"mailmap.blob={mailmap}") if mailmap else ()
    log = ("log", "-z", "--no-merges", "--topo-order", "--name-status", "-M100%", "--format=%x00%an%x00%ae%x00%aN")
    output = read(*settings, *log, f"--max-age={max(tip.time - RECENT_SECONDS, 0):.0f}", tip.commit)
    authors: defaultdict[str, Counter[Author]] = defaultdict(Counter)
    present_names: dict[str, str] = {}
    for author, files in _commits(output.decode(errors="backslashreplace").split("\0")):
        for old, new in files:
            if old != new:
                present_names[old] = present_names.get(new, new)
            elif len(files) <= _MOST_FILES_OF_A_CHANGE:
                authors[present_names.get(new, new)][author] += 1
    found = [
        Hotspot(path, Size.of([results[path]]), counts.total(), counts.most_common(_AUTHORS))
        for path, counts in authors.items()
        if results.get(path, {}).get("ccn")
    ]
    return sorted(found, key=lambda spot: (-spot.changes * spot.size.ccn, spot.path))[:HOTSPOTS]


def _commits(tokens: list[str]) -> Iterable[tuple[Author, list[tuple[str, str]]]]:
    """Each commit's author, and the old and new path of each of its files."""
    at = 0
    while at + 4 <= len(tokens):
        author, files, at = Author(*tokens[at + 1 : at + 4]), [], at + 4
        while at < len(tokens) and (action := tokens[at].strip()):
            width = 2 if action.startswith("R") else 1
            files.append((tokens[at + 1], tokens[at + width]))
            at += width + 1
        yield author, files
