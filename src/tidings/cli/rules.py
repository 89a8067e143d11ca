"""`rules`."""

lazy from datetime import UTC, datetime

import click
lazy import msgspec

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.errors import UsageError
lazy from tidings.cli.terminal import count_of, table
lazy from tidings.jobs.sources import add_source
lazy from tidings.model import Json, Source
lazy from tidings.retrievers.documents.activation import active_in, home_of
lazy from tidings.retrievers.documents.parliament import BASE_URL
lazy from tidings.retrievers.documents.rule import extension
lazy from tidings.retrievers.documents.rules import Rulebook
lazy from tidings.store import Store, sources

_only_active = click.option("--active", is_flag=True, help="Leave out the inactive ones.")
_format = click.option("--format", "form", type=click.Choice(["text", "jsonl"], case_sensitive=False), default="text")
_names = click.argument("names", metavar="NAME...", nargs=-1, required=True)
_source = click.option("--source", metavar="ID", help="The source, where there are several.")


@click.group(invoke_without_command=True)
@_only_active
@_format
@common_options
@click.pass_context
def rules(context: click.Context, active: bool, form: str) -> int | None:
    """List the rules that find documents, and switch them on and off.

    A NAME may be a pattern, such as 'protocol_*_html'.
    """
    context.default_map = {"list": {"active": active, "form": form}}
    return None if context.invoked_subcommand else context.invoke(listing, active=active, form=form)


@rules.command("list")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@_only_active
@_format
@common_options
@pass_invocation
def listing(invocation: Invocation, names: tuple[str, ...], active: bool, form: str) -> int:
    """List the rules, or those with these names."""
    sources, rulebook = _state(invocation.store())
    chosen = {source.name: set(active_in(source, rulebook)) for source in sources}
    rows: list[Json] = []
    for entry in [entry for name in names for entry in rulebook.matching(name)] or rulebook.values():
        rule = entry.rule
        users = [source for source, its_rules in chosen.items() if rule.name in its_rules]
        if users or not active:
            state = {"state": "active" if users else "inactive", "source": ", ".join(users) or None}
            rows.append({"name": rule.name, "language": rule.language, "format": extension(rule), **state})
    if form == "jsonl":
        click.echo(msgspec.json.Encoder().encode_lines(rows), nl=False)
    else:
        heading = ("NAME", "LANGUAGE", "FORMAT", "STATE", "SOURCE")
        click.echo("\n".join(table([heading, *([cell or "" for cell in row.values()] for row in rows)])))
    if not (invocation.rule_files() or invocation.config.rule):  # or loading those has told already
        for problem in rulebook.problems:
            invocation.log().warning("%s", problem)
    return int(bool(rulebook.problems))


@rules.command()
@_names
@_source
@common_options
@pass_invocation
def activate(invocation: Invocation, names: tuple[str, ...], source: str | None) -> None:
    """Have these rules crawled. If no source reads a rule's site yet, one is added."""
    store = invocation.store()
    sources, rulebook = _state(store, source)
    homes: dict[tuple[str, str], tuple[Source, list[str], list[str]]] = {}
    for entry in [entry for name in _each(names) for entry in rulebook.matching(name)]:
        home = sources[0] if source else home_of(entry, sources, rulebook, datetime.now(UTC).date())
        _, chosen, files = homes.setdefault(
            (home.name, home.url), (home, active_in(home, rulebook), list(home.options.get("rule_files", ())))
        )
        chosen.append(entry.rule.name)
        files += [str(entry.file)] if entry.file else []
    for home, chosen, files in homes.values():
        saved = _save(store, home, rules=chosen, rule_files=files)
        invocation.log().info("%s reads %s with %s", saved.name, saved.url, count_of(len(set(chosen)), "rule"))


@rules.command()
@_names
@_source
@common_options
@pass_invocation
def deactivate(invocation: Invocation, names: tuple[str, ...], source: str | None) -> None:
    """Stop crawling these rules. Their documents stay."""
    store = invocation.store()
    sources, rulebook = _state(store, source)
    chosen = {each.name: active_in(each, rulebook) for each in sources}
    unwanted = set()
    for name in _each(names):
        is_chosen = any(name in its_rules for its_rules in chosen.values())  # even if its file is gone
        unwanted |= {name} if is_chosen else {entry.rule.name for entry in rulebook.matching(name)}
    for each in sources:
        if unwanted.intersection(chosen[each.name]):
            left = [name for name in chosen[each.name] if name not in unwanted]
            _save(store, each, rules=left)
            invocation.log().info("%s reads %s with %s", each.name, each.url, count_of(len(left), "rule"))


def _each(names: tuple[str, ...]) -> list[str]:
    return [name for typed in names for name in typed.replace(",", " ").split()]


def _state(store: Store, only: str | None = None) -> tuple[list[Source], Rulebook]:
    """The sources of documents, and the rules that any of them knows."""
    with store.reading() as db:
        found = [each for each in sources.all_sources(db) if each.type == "documents" and only in (None, each.name)]
    if only and not found:
        raise UsageError(f"there is no source of documents named {only!r}; `tidings sources` lists them")
    return found, Rulebook(file for source in found for file in source.options.get("rule_files", ()))


def _save(store: Store, source: Source, **lists: list[str]) -> Source:
    settings = {option: ",".join(dict.fromkeys(values)) for option, values in lists.items()}
    name = source.name or ("europarl" if source.url == BASE_URL else None)
    return add_source(store, source.url, type="documents", name=name, settings=settings)[0]
