"""The times that have a peer and a target, as an SVG chart: a line for each kind of work, and a dot for each input."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from math import log

from benchmarks.measuring import Row
from benchmarks.report import times, title

WIDTH, LEFT, RIGHT = 900, 340, 780  # the plot lies between the last two
TOP, LINE = 76, 17
_STEPS = [step * 10**power for power in range(-1, 6) for step in (1, 3)]
# The background is its own, since a page may be dark where the system is light.
_STYLE = """
svg { font: 12px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .grid { stroke: #d8dee4 } .even { stroke: #59636e } .target { stroke: #1f2328; stroke-width: 2 }
.met { fill: #0969da } .missed { fill: #fff; stroke: #bc4c00; stroke-width: 2 }
.quiet { fill: #59636e } .head { font-weight: 600 } .middle { text-anchor: middle } .end { text-anchor: end }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .quiet { fill: #9198a1 }
  .page { fill: #0d1117 } .grid { stroke: #2a313c } .even { stroke: #9198a1 } .target { stroke: #e6edf3 }
  .met { fill: #4493f8 } .missed { fill: #0d1117; stroke: #f0883e }
}
"""


class _Axis:
    """Logarithmic, from one round ratio to another."""

    def __init__(self, ratios: Sequence[float]) -> None:
        low = max((step for step in _STEPS if step <= min(ratios)), default=min(ratios))
        high = min((step for step in _STEPS if step > max(ratios)), default=max(ratios))
        self.ticks = [step for step in _STEPS if low <= step <= high]
        self._low, self._scale = low, (RIGHT - LEFT) / log(high / low)

    def __call__(self, ratio: float) -> float:
        return round(LEFT + self._scale * log(ratio / self._low), 1)


def draw(suites: Mapping[str, Sequence[Row]]) -> str:
    groups: dict[str, dict[tuple[str, str], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for suite, rows in suites.items():
        for row in rows:
            if row.ratio and row.target and row.unit == "s":
                groups[title(suite)][row.work.partition(", ")[0].replace("`", ""), row.beside].append(row)
    drawn = [row for lines in groups.values() for rows in lines.values() for row in rows]
    x = _Axis([1, *(row.ratio for row in drawn), *(row.target for row in drawn)])

    shapes, y = [], TOP
    for heading, lines in groups.items():
        shapes.append(_text(16, y := y + LINE + 6, heading, "head"))
        for (work, peer), rows in lines.items():
            shapes += _line(work, peer, rows, x, y := y + LINE)
    bottom = y + LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" width="{WIDTH}" role="img">',
        f"<title>How many times as fast Tidings is as each peer</title><style>{_STYLE}</style>",
        '<rect class="page" width="100%" height="100%" rx="6"/>',
        *_legend(),
        *_grid(x, bottom),
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(parts)


def _legend() -> Iterator[str]:
    yield _text(16, 24, "How many times as fast as the peer", "head")
    yield _dot(LEFT, 24, "met") + _text(LEFT + 10, 24, "an input that meets its target", "quiet")
    yield _dot(LEFT + 215, 24, "missed") + _text(LEFT + 225, 24, "one that misses it", "quiet")
    yield _bar(LEFT + 360, 17, 31, "target") + _text(LEFT + 368, 24, "the target", "quiet")


def _grid(x: _Axis, bottom: int) -> Iterator[str]:
    for tick in x.ticks:
        yield _bar(x(tick), TOP, bottom, "even" if tick == 1 else "grid")
        for y in TOP - 12, bottom + 12:
            yield _text(x(tick), y, f"{tick:,g}x", "quiet middle")


def _line(work: str, peer: str, rows: Sequence[Row], x: _Axis, y: int) -> Iterator[str]:
    yield _text(28, y, work) + _text(LEFT - 14, y, peer, "quiet end")
    for target in sorted({row.target for row in rows}):
        yield _bar(x(target), y - 7, y + 7, "target")
    for row in rows:
        yield _dot(x(row.ratio), y, "missed" if row.is_missed else "met")
    ratios = sorted(row.ratio for row in rows)
    yield _text(WIDTH - 16, y, " to ".join(dict.fromkeys(map(times, (ratios[0], ratios[-1])))), "end")


def _text(x: float, y: float, text: str, classes: str = "") -> str:
    return f'<text x="{x}" y="{y + 4}" class="{classes}">{escape(text)}</text>'


def _dot(x: float, y: float, classes: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="4" class="{classes}"/>'


def _bar(x: float, top: float, bottom: float, classes: str) -> str:
    return f'<path d="M{x} {top}V{bottom}" class="{classes}"/>'
