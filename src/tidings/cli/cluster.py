"""`worker`, and the process in which an extension's worker runs."""

from contextlib import suppress

import click

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.cli.services import cluster, redis_option
from tidings.errors import UsageError
lazy from tidings import people
lazy from tidings.cli.progress import report
lazy from tidings.jobs.cluster import QUEUES, Lane
lazy from tidings.jobs.engine import Engine
lazy from tidings.jobs.extensions import run_extension
lazy from tidings.jobs.housekeeping import Housekeeper, Trimmer
lazy from tidings.jobs.scheduler import running
lazy from tidings.model import Outcome
lazy from tidings.store.database import FILE_NAME


@click.command()
@click.argument("queues", metavar="[QUEUE]...", nargs=-1)
@redis_option
@click.option("-b", "--burst", is_flag=True, help="Exit once the queues are empty.")
@click.option("--jobs", type=click.IntRange(1, 64), default=1, help="How many jobs of each queue to run at once.")
@common_options
@pass_invocation
def worker(invocation: Invocation, queues: tuple[str, ...], redis: str | None, burst: bool, jobs: int) -> int:
    """Run the jobs that a server hands out through Redis.

    The queues are update, create, retry and archive, unless others are named.
    """
    shared = cluster(redis)
    if shared is None or not (invocation.database_url() or (invocation.data_folder() / FILE_NAME).exists()):
        raise UsageError("a worker needs --redis URL, and the server's --database")
    failed: set[str] = set()

    def job_ended(name: str, outcome: Outcome) -> None:
        report(name, outcome, even_if_unchanged=burst)
        if outcome.status == "failed":
            failed.add(name)

    store, queues = invocation.store(), tuple(dict.fromkeys(queues or QUEUES))
    shared.ping()
    engine = Engine(store, job_ended, shared.host)
    lanes = [Lane(queue, shared, engine, burst=burst) for queue in queues for _ in range(jobs)]
    engine.holder.release_the_dead()
    if burst:  # no server need be running
        shared.offer(engine.free_sources(due_only=True))
    invocation.log().info("Working on %s for %s", ", ".join(queues), store.name)
    # The lanes stop taking jobs first, and the engine then ends those that are running.
    with suppress(KeyboardInterrupt), engine, running(*lanes, Housekeeper(store), Trimmer(store), wait=0):
        for lane in lanes:
            lane.join()
        people.match(store)
    return int(burst and bool(failed))


@click.command("run-worker", hidden=True)
@click.argument("name")
@common_options
@pass_invocation
def run_worker(invocation: Invocation, name: str) -> None:
    for extension in invocation.extensions():
        if extension.name == name:
            return run_extension(extension, invocation.store())
    raise UsageError(f"there is no worker named {name!r}")
