"""Services beside Perceval. Both ask one local server, which takes 50 ms for each request."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.agreement import agreement
from benchmarks.measuring import PERCEVAL, TIDINGS, Command, Row, run, seconds
from benchmarks.plan import Plan
from tests.support.site import Site
from tidings.testing import Pipeline

LATENCY = 0.05
# The targets: for list archives, where Perceval asks once for each item, and elsewhere.
ARCHIVES, ONCE_AN_ITEM, NEVER_SLOWER = 5, 2, 1


def fetched(
    plan: Plan,
    what: str,
    arguments: Command,
    site: Site | None = None,
    *,
    peer: Command = (),
    target: float = ONCE_AN_ITEM,
    fewer_requests: float = 1,
    reset: Callable[[], object] = lambda: None,
) -> Iterator[Row]:
    """Each runs once: waiting, which is most of the time, hardly varies. By default both get the same arguments."""
    theirs, ours = plan.folder() / "items", plan.folder() / "items"
    commands = {theirs: peer or [PERCEVAL, *arguments], ours: [TIDINGS, "fetch", "--data", plan.folder(), *arguments]}
    costs = []
    for output, command in commands.items():
        reset()
        costs.append(_cost(partial(run, [*command, "--json-line"], output), site))
    times, requests = zip(*costs, strict=True)
    category = [arguments[arguments.index("--category") + 1]] if "--category" in arguments else []
    name = " ".join([arguments[0], *category])
    remark = agreement(theirs, ours) + ("; {} and {} requests".format(*requests) if site else "")
    yield Row(f"`fetch {name}`, {what}", *times, remark, target=target)
    asking = Row(f"Requests of `{name}`, {what}", *requests, unit="requests", target=fewer_requests)
    if fewer_requests > 1 or asking.is_missed:
        yield asking


def synced(plan: Plan, site: Site, url: str, type: str, **settings: object) -> Row:
    with Pipeline(plan.folder()) as store:
        store.add(url, type, **settings)
        (first, requests), (again, requests_again) = _cost(store.sync, site), _cost(store.sync, site)
    remark = f"{requests} requests; with nothing new, {requests_again} in {again:.2f} s"
    return Row(f"`sync` of {type}", None, first, remark)


def _cost(work: Callable[[], object], site: Site | None) -> tuple[float, int]:
    """In seconds and requests."""
    if not site:
        return seconds(work), 0
    site.latency = LATENCY
    site.requests.clear()
    return seconds(work), len(site.requests)
