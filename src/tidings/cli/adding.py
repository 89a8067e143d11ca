"""`add`, and adding the sources that the config lists."""

import click

from tidings.cli.common import Invocation, common_options, interval, pass_invocation
from tidings.errors import Denied, NotFound, SourceError, UsageError
lazy from tidings.credentials import without_credentials
lazy from tidings.jobs.sources import add_address
lazy from tidings.jobs.wishes import Wish, wish_of
lazy from tidings.times import format_interval


@click.command()
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@click.option("--type", "kind", metavar="T", help="The retriever, if it cannot be recognised.")
@click.option("--name", metavar="ID", help="What to call it. By default, a part of its address.")
@click.option("--project", metavar="P", help="A name that groups sources.")
@click.option("--every", type=interval, help="How often to poll it, such as 30s or 2h. [default: 5m]")
@click.option("--set", "settings", metavar="OPTION=VALUE", multiple=True, help="An option of the retriever.")
@common_options
@pass_invocation
def add(
    invocation: Invocation,
    urls: tuple[str, ...],
    kind: str | None,
    name: str | None,
    project: str | None,
    every: float | None,
    settings: tuple[str, ...],
) -> int:
    """Add sources, or change their settings. `up` or `sync` then polls them.

    A URL may be a local path. `tidings fetch TYPE --help` shows a retriever's options.
    """
    if name and len(urls) > 1:
        raise UsageError("--name is for one URL at a time")
    if not all("=" in setting for setting in settings):
        raise UsageError("--set takes OPTION=VALUE")  # without repeating it: it may be a secret
    values = dict(setting.split("=", 1) for setting in settings)
    if invocation.rules and (kind or "").lower() == "documents":  # so that later polls find these rules too
        values.setdefault("rule_files", ",".join(map(str, invocation.rule_files())))
    invocation.store()  # trouble with it is no one address's
    failed = False
    for url in urls:
        try:
            add_and_say(invocation, Wish(url, kind, name, project, every, values))
        except (SourceError, UsageError) as error:
            if len(urls) == 1:
                raise
            invocation.log().error("%s is left out: %s", without_credentials(url), error)
            failed = True
    return int(failed)


def add_and_say(invocation: Invocation, wish: Wish, *, quiet_if_known: bool = False) -> None:
    try:
        added = add_address(invocation.store(), wish)
    except (NotFound, Denied) as error:  # forges answer 404 for what is private
        if not wish.settings and "://" in wish.url:
            error.args = (f"{error}; if it is private, give it a token, as in: tidings add URL --set token=file:PATH",)
        raise
    for source, is_new in added:
        if is_new or not quiet_if_known:
            verb, every = "Added" if is_new else "Updated", format_interval(source.every)
            invocation.log().info("%s %s (%s, every %s): %s", verb, source.name, source.type, every, source.url)


def add_configured_sources(invocation: Invocation) -> bool:
    """Add the config's sources, or bring them up to date. Says whether all of them could be."""
    path, complete = invocation.config_path(), True
    for number, table in enumerate(invocation.config.source, 1):
        place = f"{path}, [[source]] {number}"
        try:
            add_and_say(invocation, wish_of(table, path.parent), quiet_if_known=True)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        except SourceError as error:  # one server being down must not keep the others from being polled
            invocation.log().error("%s is left out for now: %s", place, error)
            complete = False
    return complete
