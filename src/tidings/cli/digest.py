"""`digest`."""

import sys
from typing import Any

import click

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.cli.filters import checked_filter, event_filters
lazy from tidings.cli.terminal import safe
lazy from tidings.outputs.digest import digest


@click.command("digest")
@event_filters
@click.option("--each", type=click.IntRange(0), default=10, show_default=True, help="Events to list for each person.")
@click.option("--bots", is_flag=True, help="Include bots.")
@common_options
@pass_invocation
def print_digest(invocation: Invocation, /, each: int, bots: bool, **filters: Any) -> None:
    """Print what happened, as Markdown. Without --since or --until, that is in the last 7 days."""
    if not filters["since"] and not filters["until"]:
        filters["since"] = ["7d"]
    with invocation.store().reading() as db:
        text = digest(db, checked_filter(invocation, db, filters), listed=each, bots=bots)
    sys.stdout.buffer.write(safe(text).encode())
