"""How soon the command answers."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measuring import PERCEVAL, TIDINGS, Row, run, side_by_side
from benchmarks.plan import Plan


def rows(plan: Plan) -> Iterator[Row]:
    helps = (partial(run, [program, "--help"]) for program in (PERCEVAL, TIDINGS))
    yield Row("`--help`", *side_by_side(3 * plan.rounds, *helps), target=6)
