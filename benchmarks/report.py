"""Rows as Markdown."""

from collections.abc import Iterable

from benchmarks.measuring import Row


def number(value: float) -> str:
    """To three figures, or whole."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x" if ratio < 3.5 else f"{ratio:.1f}x"


def print_table(rows: Iterable[Row]) -> list[Row]:
    """Print each row as soon as it is measured, and give them all back."""
    print("| Work | Beside | Its cost | Tidings | Ratio | Target | |\n|---|---|--:|--:|--:|--:|---|")
    printed = []
    for row in rows:
        print("|", " | ".join(_cells(row)), "|", flush=True)
        printed.append(row)
    return printed


def title(suite: str) -> str:
    return suite.replace(".", ": ").capitalize()


def print_section(suite: str, rows: Iterable[Row]) -> list[Row]:
    print(f"## {title(suite)}\n")
    printed = print_table(rows)
    print()
    return printed


def print_misses(rows: Iterable[Row]) -> None:
    print("## Missed targets\n")
    missed = [row for row in rows if row.is_missed]
    for row in missed:
        got = times(row.ratio) if row.target and row.ratio else _amount(row.ours, row.unit)
        print(f"- {row.work}{f', beside {row.beside}' if row.target else ''}: {got}, against {_goal(row)}")
    if not missed:
        print("None.")


def _cells(row: Row) -> list[str]:
    peer = [row.beside, _amount(row.peer, row.unit)] if row.peer is not None else ["", ""]
    goal = f"**{_goal(row)}, missed**" if row.is_missed else _goal(row)
    return [row.work, *peer, _amount(row.ours, row.unit), times(row.ratio) if row.ratio else "", goal, row.remark]


def _goal(row: Row) -> str:
    goals = [f"{row.target:g}x"] if row.target else []
    return ", ".join(goals + ([_amount(row.budget, row.unit)] if row.budget is not None else []))


def _amount(value: float, unit: str) -> str:
    if unit == "s" and value < 0.1:
        value, unit = 1000 * value, "ms"
    return f"{number(value)}{'' if unit == '%' else ' '}{unit}"
