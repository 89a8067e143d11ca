"""`events` and `items`."""

import sys
from collections.abc import Iterator
from typing import Any
lazy import shutil

import click
lazy import msgspec

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.cli.filters import checked_filter, event_filters, source_filters
from tidings.errors import UsageError
lazy from tidings.cli.terminal import table
lazy from tidings.model import PublishedEvent
lazy from tidings.outputs import tables, xml
lazy from tidings.outputs.pseudonyms import Pseudonyms
lazy from tidings.store import events, items

_FORMATS = "text", "jsonl", "csv", "xml", "parquet"


@click.command("events")
@click.option("--format", "form", type=click.Choice(_FORMATS, case_sensitive=False), default="text")
@click.option("--pseudonymize", "--pseudonymise", is_flag=True, help="Put pseudonyms in place of people.")
@event_filters
@common_options
@pass_invocation
def print_events(invocation: Invocation, /, form: str, pseudonymize: bool, **filters: Any) -> None:
    """Print the current events, oldest first.

    As text, only the latest screenful is printed. A filter that is given twice takes either value.
    """
    out = sys.stdout.buffer
    if form == "parquet" and out.isatty():
        raise UsageError("Parquet is not for a terminal; add > events.parquet")
    with invocation.store().reading() as db:
        wanted = checked_filter(invocation, db, filters)
        if not events.head(db):
            invocation.log().info("Nothing is stored yet. `tidings add` names a source, and `tidings sync` reads it.")
        shown = Pseudonyms(db) if pseudonymize else lambda event: event
        everything = map(shown, events.chronological(db, wanted))
        if form == "jsonl":
            out.writelines(msgspec.json.encode(event) + b"\n" for event in everything)
        elif form == "xml":
            out.writelines(part.encode() for part in xml.document(everything, events.head(db)))
        elif form == "csv":
            tables.write_csv(everything, out)
        elif form == "parquet":
            tables.write_parquet(everything, out)
        else:
            screenful = max(shutil.get_terminal_size().lines - 2, 10)
            latest = list(map(shown, events.latest(db, wanted, screenful + 1)))
            if len(latest) > screenful:
                invocation.log().info("These are the latest %d; --format jsonl prints them all.", screenful)
            out.writelines(f"{line}\n".encode() for line in _lines(latest[:screenful][::-1]))


def _lines(events: list[PublishedEvent]) -> Iterator[str]:
    return table(
        (event.time, event.source, event.type, event.author.username if event.author else "-", event.title[:300])
        for event in events
    )


@click.command("items")
@click.option("--all-versions", is_flag=True, help="Also print each item's earlier versions.")
@source_filters
@common_options
@pass_invocation
def print_items(invocation: Invocation, /, all_versions: bool, **filters: Any) -> None:
    """Print the stored items as JSON lines."""
    with invocation.store().reading() as db:
        wanted = checked_filter(invocation, db, filters)
        lines = items.stored(db, all_versions=all_versions, source=wanted.source, project=wanted.project)
        sys.stdout.buffer.writelines(line + b"\n" for line in lines)
