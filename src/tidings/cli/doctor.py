"""`doctor`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.cli.services import cluster, index_options, redis_option, search_engine
from tidings.errors import explain
lazy from tidings.cli.terminal import safe_line
lazy from tidings.jobs import checkup


@click.command()
@redis_option
@index_options
@common_options
@pass_invocation
def doctor(invocation: Invocation, /, redis: str | None, **index: Any) -> int:
    """Check the store, the sources and the servers around them."""

    def passes(subject: str, check: Callable[[], str]) -> bool:
        try:
            verdict, remark = "ok", check()
        except Exception as error:
            verdict, remark = "FAIL", explain(error)
        click.echo(f"{verdict:<5} {safe_line(f'{subject}: {remark}')}")
        return verdict == "ok"

    results = [passes("data folder", partial(checkup.folder, invocation.data_folder())), passes("git", checkup.git)]
    if not passes("store", lambda: checkup.database(invocation.store())):
        return 1
    store = invocation.store()
    results += [passes(f"source {name}", check) for name, check in checkup.of_sources(store).items()]
    results.append(passes("schedule", partial(checkup.schedule, store)))
    results += [passes(f"worker {each.name}", partial(checkup.extension, each)) for each in invocation.extensions()]
    if redis:
        results.append(passes("Redis", lambda: checkup.redis(cluster(redis))))
    if index["es_index"]:
        results.append(passes("search index", lambda: checkup.index(store, search_engine(**index))))
    return int(not all(results))
