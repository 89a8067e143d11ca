"""Checking that a peer and Tidings printed the same items."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

_EXAMINED = 300  # of the items that differ
_NAMED = 4  # of their fields


def items(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as lines:
        yield from map(json.loads, lines)


def require_all(wanted: set[str], got: set[str]) -> None:
    if wanted - got or not wanted:
        raise SystemExit(f"The peer gave {len(wanted)} items, and Tidings lacks {len(wanted - got)} of them")


def agreement(theirs: Path, ours: Path) -> str:
    """Stop unless every item of the peer's is among ours, and say how many have the very same data."""
    wanted, got = (
        {(item["uuid"], hash(json.dumps(item["data"], sort_keys=True))) for item in items(path)}
        for path in (theirs, ours)
    )
    require_all({uuid for uuid, _ in wanted}, {uuid for uuid, _ in got})
    if wanted <= got:
        return "all equal"
    unequal = {uuid for uuid, _ in islice(sorted(wanted - got), _EXAMINED)}
    pair = ({item["uuid"]: item["data"] for item in items(path) if item["uuid"] in unequal} for path in (theirs, ours))
    fields = sorted({f"`{field}`" for field in _differing(*pair, "data")})
    named = ", ".join(fields) if len(fields) <= _NAMED else f"{len(fields)} fields"
    share = len(wanted & got) * 1000 // len(wanted) / 10
    return f"{f'{share:g}% equal, the rest' if share else 'equal'} but for {named or 'added fields'}"


def _differing(wanted: object, got: object, name: str) -> Iterator[str]:
    """The peer's fields, at any depth, that ours lack or have another value for."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        for field, value in wanted.items():
            yield from _differing(value, got[field], field) if field in got else [field]
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        for pair in zip(wanted, got, strict=True):
            yield from _differing(*pair, name)
    elif wanted != got:
        yield name
