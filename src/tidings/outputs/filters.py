"""Reading a filter from a command line or a query string."""

import time
from collections.abc import Mapping, Sequence

from tidings.errors import UsageError
from tidings.model import Filter
from tidings.times import parse_bound

LISTS = ("project", "source", "type", "person", "team", "artifact")
NAMES = (*LISTS, "since", "until", "q")
MAX_VALUES = 500


def parse_filter(given: Mapping[str, Sequence[str]]) -> Filter:
    """A filter from each parameter's values. An empty value, as a form sends it, asks for nothing."""
    values = {name: [value for value in given.get(name, ()) if value] for name in NAMES}
    if sum(map(len, values.values())) > MAX_VALUES:
        raise UsageError(f"a filter can have {MAX_VALUES} values at most")
    bounds = {}
    for name in "since", "until":
        try:
            bounds[name] = parse_bound(values[name][-1], time.time(), is_end=name == "until") if values[name] else None
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
    lists = {name: values[name] for name in LISTS}
    return Filter(q=" ".join(values["q"]), since=bounds["since"], until=bounds["until"], **lists)
