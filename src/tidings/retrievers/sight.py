"""Telling deletions from lost access, where a service may answer alike for both."""

import json
import logging
from collections.abc import Callable, Iterator
from typing import Any, Literal

from tidings.fetching import Backend
from tidings.model import Json, Withdrawal
from tidings.text import to_json

log = logging.getLogger(__name__)

Fate = Literal["gone", "kept", "missing"]
"""An item is missing if the service does not say whether it is gone or hidden."""

_FEW, _MANY = 2, 20


def withdrawals(backend: Backend[Any, Any], fate_of: Callable[[Json], Fate]) -> Iterator[Withdrawal]:
    """At the end of a full pass: the items that are gone, and those that are missing unless many are."""
    hidden = _out_of_sight(backend)
    for item in backend.vanished():
        fate = fate_of(item.data)
        if fate == "gone" or (fate == "missing" and item.key not in hidden):
            yield Withdrawal(item.category, item.key)


def _out_of_sight(backend: Backend[Any, Any]) -> set[str]:
    """The keys of those vanished items that went missing among many, as they do when an account loses a right."""
    memory, name = backend.context.memory, f"out of sight {backend.category}"
    missing = {item.key for item in backend.vanished()}
    if not missing:
        return missing
    # Those of earlier passes are not counted again, or no later deletion would be believed.
    hidden = missing.intersection(json.loads(memory.get(name) or b"[]"))
    newly, before = len(missing - hidden), sum(1 for _ in memory.keys(backend.category)) - len(hidden)
    if newly > min(max(_FEW, before / 10), _MANY) or newly == before > 1:
        log.warning("%s items of %s are no longer listed. Those that may be hidden stay", newly, backend.origin)
        hidden = missing
    memory.put(name, to_json(sorted(hidden)))
    return hidden
