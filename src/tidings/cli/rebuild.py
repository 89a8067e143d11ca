"""`rebuild`."""

import click

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.cli.sources import NO_SOURCES
from tidings.errors import NoSuchSource
lazy from tidings import people
lazy from tidings.cli.progress import progress_bars, report
lazy from tidings.fetching import registry
lazy from tidings.jobs.rebuild import rebuild_source
lazy from tidings.model import Counts
lazy from tidings.store import sources


@click.command("rebuild")
@click.argument("names", metavar="[ID]...", nargs=-1)
@common_options
@pass_invocation
def rebuild_events(invocation: Invocation, names: tuple[str, ...]) -> int:
    """Derive the events again from the stored items, offline.

    Run it after changing a retriever's events(). An event that comes out the same keeps its position.
    """
    store = invocation.store()
    with store.reading() as db:
        active, removed = sources.all_sources(db), sources.all_sources(db, removed=True)
    for name in set(names) - {source.name for source in (*active, *removed)}:
        raise NoSuchSource(name)
    # The plug-in of a removed source may have been uninstalled.
    default_sources = [*active, *(source for source in removed if source.type in registry.names())]
    if not (names or default_sources):
        invocation.log().info(NO_SOURCES)
    running: dict[str, Counts] = {}
    has_failed = False
    with progress_bars(running.copy):
        for name in dict.fromkeys(names or [source.name for source in default_sources]):
            outcome = rebuild_source(store, name, running.setdefault(name, Counts()))
            del running[name]
            report(name, outcome, even_if_unchanged=True, unchanged_message="no event changed")
            has_failed |= outcome.status == "failed"
    people.match(store)
    return int(has_failed)
