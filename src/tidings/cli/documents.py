"""`documents`."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click
lazy import msgspec

from tidings.cli.common import Invocation, common_options, pass_invocation, together
from tidings.errors import UsageError
lazy from tidings import text
lazy from tidings.cli import reextracting, stored_documents
lazy from tidings.cli.terminal import count_of, safe, safe_line, table
lazy from tidings.retrievers.documents.versions import record_of, text_of
lazy from tidings.store import documents
lazy from tidings.text import to_json
lazy from tidings.times import iso

NO_DOCUMENTS = "No document matches. `tidings rules activate NAME` and `tidings sync` bring some."

_document = click.argument("name", metavar="DOCUMENT")
_format = click.option("--format", "form", type=click.Choice(["text", "jsonl"], case_sensitive=False), default="text")
_filter = partial(click.option, multiple=True)
_filters = together(
    _filter("--source", metavar="ID", help="Only from this source."),
    _filter("--rule", metavar="NAME", help="Only from this rule; it may be a pattern."),
    _filter("--since", metavar="DATE", help="Only those published or revised from this date on."),
    _filter("--until", metavar="DATE", help="Only those published or revised up to this date."),
    _filter("-q", "--search", "q", metavar="WORDS", help='Only with all these words and "phrases".'),
)


@click.group("documents", invoke_without_command=True)
@_filters
@_format
@common_options
@click.pass_context
def documents_group(context: click.Context, /, **options: Any) -> None:
    """List, show, compare and export the stored documents.

    A DOCUMENT is its ID in the list, its address, or a part of that which no other has.
    """
    context.default_map = dict.fromkeys(("list", "export", "reextract"), options)  # they may be typed on either side
    if not context.invoked_subcommand:
        context.invoke(listing, **options)


@documents_group.command("list")
@_filters
@_format
@common_options
@pass_invocation
def listing(invocation: Invocation, /, form: str, **filters: Any) -> None:
    """List the documents, oldest first."""
    with invocation.store().reading() as db:
        rows = (stored_documents.summary(db, document) for document in stored_documents.matching(db, filters))
        if form == "jsonl":
            sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
            return
        columns = ("id", "date", "rule", "versions", "name", "title")
        cells = [[str(row[column])[:100] for column in columns] for row in rows]
    if cells:
        click.echo("\n".join(table([[column.upper() for column in columns], *cells])))
    else:
        invocation.log().info(NO_DOCUMENTS)


@documents_group.command()
@_document
@click.option("--version", "number", type=int, metavar="N", help="This version, in place of the latest.")
@click.option("--original", is_flag=True, help="Write the file as it was downloaded.")
@click.option("--format", "form", type=click.Choice(["text", "json"], case_sensitive=False), default="text")
@common_options
@pass_invocation
def show(invocation: Invocation, name: str, number: int | None, original: bool, form: str) -> None:
    """Print a document's versions and its text. As JSON, print all its fields."""
    with invocation.store().reading() as db:
        document = stored_documents.named(db, name)
        item = stored_documents.version(db, document, document.versions if number is None else number)
        if original:
            if sys.stdout.isatty():
                raise UsageError("--original writes raw bytes; send them to a file with >")
            sys.stdout.buffer.write(stored_documents.original(db, document, item))
        elif form == "json":
            sys.stdout.buffer.write(to_json(item.data) + b"\n")
        else:
            shown = record_of(item)
            click.echo("\n".join(map(safe_line, (shown.title, shown.download.requested_url))))
            for record in map(record_of, documents.versions(db, document)):
                mark, download = "*" if record.version == shown.version else " ", record.download
                click.echo(f"{mark} version {record.version}, downloaded {iso(download.time)}, {download.size:,} bytes")
            click.echo(f"\n{safe(text_of(item))}")


@documents_group.command()
@_document
@click.argument("old", type=int, required=False)
@click.argument("new", type=int, required=False)
@common_options
@pass_invocation
def diff(invocation: Invocation, name: str, old: int | None, new: int | None) -> None:
    """Print what changed between two versions, by default the last two."""
    with invocation.store().reading() as db:
        document = stored_documents.named(db, name)
        if old is None and document.versions == 1:
            invocation.log().info("It has not been revised.")
            return
        old, new = document.versions - 1 if old is None else old, document.versions if new is None else new
        changes = text.diff(*(text_of(stored_documents.version(db, document, number)) for number in (old, new)))
    click.echo(f"--- version {old}\n+++ version {new}")
    for line in safe(changes).splitlines():
        click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


@documents_group.command()
@click.argument("folder", metavar="DIR")
@click.option("--all-versions", is_flag=True, help="Also write the earlier versions, as NAME.v1.EXT and so on.")
@click.option("--text", is_flag=True, help="Also write each file's text beside it, as NAME.EXT.txt.")
@_filters
@common_options
@pass_invocation
def export(invocation: Invocation, /, folder: str, all_versions: bool, text: bool, **filters: Any) -> int:
    """Write the original files as DIR/DATE/RULE.EXT."""
    with invocation.store().reading() as db:
        path, wanted = Path(folder).expanduser(), stored_documents.matching(db, filters)
        written, status = _tally(
            invocation, stored_documents.export(db, wanted, path, all_versions=all_versions, text=text)
        )
    invocation.log().info("Wrote %s to %s", count_of(written, "file"), folder)
    return status


@documents_group.command()
@click.argument("names", metavar="[RULE]...", nargs=-1)
@click.option("--all", "unchanged_too", is_flag=True, help="Also rerun the rules whose own file has not changed.")
@_filters
@common_options
@pass_invocation
def reextract(invocation: Invocation, /, names: tuple[str, ...], unchanged_too: bool, **filters: Any) -> int:
    """Rerun changed rules on the stored files. Nothing is downloaded."""
    store, filters["rule"] = invocation.store(), (*filters["rule"], *names)
    with store.reading() as db:
        wanted = list(stored_documents.matching(db, filters))
    done, status = _tally(invocation, reextracting.reextract(store, wanted, unchanged_too))
    invocation.log().info("Read %s again", count_of(done, "document"))
    return status


def _tally(invocation: Invocation, troubles: Iterable[str | None]) -> tuple[int, int]:
    """Tell each trouble. Gives how many went without one, and the exit status."""
    done = status = 0
    for trouble in troubles:
        if trouble:
            invocation.log().error("%s", trouble)
            status = 1
        else:
            done += 1
    return done, status
