"""The table of subcommands. Only the one that runs is imported, so the others do not slow its start or `--help`."""

from importlib import import_module

import click


class LazyCommand(click.Command):
    """Represents the command at `target`, which is `MODULE:NAME` within this package, in the list of commands."""

    def __init__(self, name: str, target: str, summary: str | None) -> None:
        super().__init__(name, short_help=summary, hidden=summary is None)
        self._target = target

    def load(self) -> click.Command:
        module_name, _, attribute = self._target.partition(":")
        command: click.Command = getattr(import_module(f".{module_name}", __package__), attribute)
        return command


class LazyGroup(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        return name, command.load() if isinstance(command, LazyCommand) else command, arguments


SUBCOMMANDS = [
    LazyCommand("add", "adding:add", "Add sources, or change their settings."),
    LazyCommand("backup", "upkeep:backup", "Copy the store as it is at one moment, while it is in use."),
    LazyCommand("digest", "digest:print_digest", "Print what happened, as Markdown."),
    LazyCommand("doctor", "doctor:doctor", "Check the store, the sources and the servers around them."),
    LazyCommand("documents", "documents:documents_group", "List, show, compare and export the stored documents."),
    LazyCommand("events", "reading:print_events", "Print the current events, oldest first."),
    LazyCommand("fetch", "fetch:fetch", "Print a source's items, as perceval does."),
    LazyCommand("items", "reading:print_items", "Print the stored items as JSON lines."),
    LazyCommand("move", "upkeep:move", "Copy the store into an empty PostgreSQL database."),
    LazyCommand("people", "people:people_group", "List people, and say who is who."),
    LazyCommand("rebuild", "rebuild:rebuild_events", "Derive the events again from the stored items, offline."),
    LazyCommand("reindex", "upkeep:rebuild_index", "Build the search index anew, with no gap for its readers."),
    LazyCommand("remove", "sources:remove", "Stop polling sources."),
    LazyCommand("rules", "rules:rules", "List the rules that find documents, and switch them on and off."),
    LazyCommand("sources", "sources:list_sources", "List the sources with their health."),
    LazyCommand("sync", "sources:sync", "Poll the sources once, and exit."),
    LazyCommand("tokens", "tokens:tokens_group", "List, add and revoke the web server's tokens."),
    LazyCommand("up", "up:up", "Add the URLs, then poll all sources and serve the live page."),
    LazyCommand("worker", "cluster:worker", "Run the jobs that a server hands out through Redis."),
    LazyCommand("run-worker", "cluster:run_worker", None),
]
