"""`fetch`."""

import sys

import click

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.errors import UsageError
lazy from tidings.cli.progress import progress_bars
lazy from tidings.cli.terminal import count_of
lazy from tidings.fetching import Context, registry


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("backend", required=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("-l", "--list", "listing", is_flag=True, help="Name the backends.")
@common_options
@pass_invocation
def fetch(invocation: Invocation, backend: str | None, arguments: tuple[str, ...], listing: bool) -> None:
    """Print a source's items, as perceval does.

    It needs no store. `tidings fetch BACKEND --help` shows a backend's arguments.
    """
    if listing:
        click.echo("\n".join(registry.names()))
        return
    if backend is None:
        raise UsageError(f"name a backend: {', '.join(registry.names())}")
    invocation.load_rules()
    retriever = registry.load(backend)
    command = retriever.command(retriever)
    parser = command.setup_cmd_parser()
    parser.add_argument("--data", metavar="DIR", default=invocation.data, help="Where mirrors and recordings go")
    parser.add_argument(
        "-g", "--debug", action="store_true", default=invocation.debug, help="Log requests and tracebacks"
    )
    parsed = parser.parse_args(arguments)
    invocation.data, invocation.debug = parsed.data, parsed.debug

    log, context = invocation.log(), Context(data_folder=invocation.data_folder())
    with progress_bars(lambda: {backend: context.counts}, wanted=bool(parsed.output) or not sys.stdout.isatty()):
        command.run(parsed, context)
    set_aside = f", {context.counts.set_aside:,} set aside" if context.counts.set_aside else ""
    log.info("%s fetched%s", count_of(context.counts.read, "item"), set_aside)
