"""`sources`, `remove` and `sync`."""

from contextlib import closing

import click
lazy import msgspec

from tidings.cli.adding import add_configured_sources
from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.errors import NoSuchSource
lazy from tidings.cli.progress import progress_bars, report
lazy from tidings.cli.terminal import safe_line, table
lazy from tidings.jobs.sources import remove_source
lazy from tidings.jobs.sync import Sync
lazy from tidings.model import SourceStatus
lazy from tidings.store import set_aside, sources
lazy from tidings.times import format_interval, iso

NO_SOURCES = "There are no sources yet. Add one with: tidings add PATH-OR-URL"

_FEW_ENOUGH_TO_SEE = 10


@click.command("sources")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--format", "form", type=click.Choice(["text", "jsonl"], case_sensitive=False), default="text")
@common_options
@pass_invocation
def list_sources(invocation: Invocation, name: str | None, form: str) -> None:
    """List the sources with their health.

    With an ID, also list the records of that source that were set aside, and why.
    """
    with invocation.store().reading() as db:
        statuses = sources.statuses(db, name)
        records = set_aside.list_records(db, name) if name else []
    if name and not statuses:
        raise NoSuchSource(name)
    if form == "jsonl":
        click.echo(msgspec.json.Encoder().encode_lines(statuses), nl=False)
    elif not statuses:
        invocation.log().info(NO_SOURCES)
    else:
        heading = ("ID", "TYPE", "PROJECT", "EVERY", "EVENTS", "LAST READ", "URL", "HEALTH")
        click.echo("\n".join(table([heading, *map(_row, statuses)])))
        for record in records:
            click.echo(safe_line(f"Set aside {record.where}: {record.reason}"))


def _row(status: SourceStatus) -> tuple[str, ...]:
    source, health = status.source, f"{status.health}: {status.message}" if status.message else status.health
    return (
        source.name,
        source.type,
        source.project or "-",
        format_interval(source.every),
        f"{status.events:,}",
        iso(status.last_success) if status.last_success else "never",
        source.url,
        health + (f", {status.set_aside:,} set aside" if status.set_aside else ""),
    )


@click.command()
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@click.option("--purge", is_flag=True, help="Also erase their items and events.")
@common_options
@pass_invocation
def remove(invocation: Invocation, names: tuple[str, ...], purge: bool) -> None:
    """Stop polling sources. Their events stay."""
    for name in dict.fromkeys(names):
        remove_source(invocation.store(), name, purge=purge)
        invocation.log().info("Removed %s; its events %s", name, "are erased" if purge else "stay")


@click.command()
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--full", is_flag=True, help="Read everything again, to find edits and deletions.")
@common_options
@pass_invocation
def sync(invocation: Invocation, names: tuple[str, ...], full: bool) -> int:
    """Poll the sources once, and exit."""
    all_added, failed = add_configured_sources(invocation), []
    polls = Sync(invocation.store(), names, full=full)
    if not polls.names:
        invocation.log().info(NO_SOURCES)
    with progress_bars(polls.engine.progress), closing(polls.outcomes()) as outcomes:
        for name, outcome in outcomes:
            report(name, outcome, even_if_unchanged=True)
            if outcome.status == "failed":
                failed.append(name)
    if failed and len(polls.names) > _FEW_ENOUGH_TO_SEE:
        invocation.log().error("%d of %d sources failed: %s", len(failed), len(polls.names), ", ".join(sorted(failed)))
    return int(bool(failed) or not all_added)
