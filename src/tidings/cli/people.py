"""`people`."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import click
lazy import msgspec

from tidings.cli.common import Invocation, common_options, pass_invocation
from tidings.errors import UsageError
lazy from tidings import people
lazy from tidings.cli.terminal import count_of, table
lazy from tidings.people import Person, files
lazy from tidings.people.declaring import import_people
lazy from tidings.people.directory import identities_named, require
lazy from tidings.store import documents

_FILE_FORMATS = click.Choice(["mailmap", "csv", "sortinghat", "json"], case_sensitive=False)
_format = click.option("--format", "form", type=click.Choice(["text", "jsonl"], case_sensitive=False), default="text")


@click.group("people", invoke_without_command=True)
@_format
@common_options
def people_group(form: str) -> None:
    """List people, and say who is who.

    WHO is a person's username or id, or an address, login or name that only one person has.
    """
    context = click.get_current_context()
    if not context.invoked_subcommand:
        context.invoke(listing, form=form)


def _command(name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
    return lambda function: people_group.command(name)(common_options(pass_invocation(function)))


@_command("list")
@click.argument("text", default="")
@click.option("--team", metavar="TEAM", help="Only this team's people.")
@click.option("--bots/--no-bots", "bot", default=None, help="Only bots, or none.")
@_format
def listing(invocation: Invocation, text: str, team: str | None, bot: bool | None, form: str) -> None:
    """List people, or those with TEXT in a username, name, address or login."""
    with invocation.store().reading() as db:
        found = people.listed(db, text, team=team, bot=bot)
    if form == "jsonl":
        _print_json(found)
    elif found:
        _print_table([("USERNAME", "NAME", "TEAM", "ORGANIZATION", "", "IDENTITIES"), *map(_row, found)])
    else:
        invocation.log().info("There is nobody%s.", " like that" if text or team or bot is not None else " yet")


@_command()
@click.argument("who")
def show(invocation: Invocation, who: str) -> None:
    """Show a person's identities, and why each was merged."""
    with invocation.store().reading() as db:
        _print_person(require(db, who))


@_command()
@_format
def suggestions(invocation: Invocation, form: str) -> None:
    """List the pairs who may be one person, the likeliest first."""
    with invocation.store().reading() as db:
        found = people.suggestions(db)
    if form == "jsonl":
        _print_json(found)
    elif found:
        rows = [(*_brief(each.first), *_brief(each.second), each.reason) for each in found]
        _print_table([("ONE", "", "OTHER", "", "WHY"), *rows])
        invocation.log().info("Answer with: tidings people merge ONE OTHER, or: tidings people dismiss ONE OTHER")
    else:
        invocation.log().info("There are no suggestions.")


@_command()
@click.argument("who")
@click.argument("others", metavar="OTHER...", nargs=-1, required=True)
def merge(invocation: Invocation, who: str, others: tuple[str, ...]) -> None:
    """Make several people one. The first keeps their username."""
    _print_person(people.merge(invocation.store(), who, *others))


@_command()
@click.argument("who")
@click.argument("other")
def dismiss(invocation: Invocation, who: str, other: str) -> None:
    """Say that two people are not one, for good."""
    people.dismiss(invocation.store(), who, other)


@_command()
@click.argument("identities", metavar="IDENTITY...", nargs=-1, required=True)
def split(invocation: Invocation, identities: tuple[str, ...]) -> None:
    """Make some of a person's identities a person of their own, for good.

    IDENTITY is an id from `show`, an address, a login, or "Name <address>".
    """
    store = invocation.store()
    with store.reading() as db:
        ids = [each for text in identities for each in identities_named(db, text)]
    _print_person(people.split(store, ids))


@_command()
@click.argument("identity")
def undo(invocation: Invocation, identity: str) -> None:
    """Undo the merge that brought an identity: it leaves, with all that came through it.

    IDENTITY is as for `split`.
    """
    store = invocation.store()
    with store.reading() as db:
        ids = identities_named(db, identity)
    _print_person(people.undo(store, *ids))


@_command("set")
@click.argument("who")
@click.option("--username", help="The name in every output, for past events too.")
@click.option("--name", help="The name that the page shows.")
@click.option("--team", help='A team, or "" for none.')
@click.option("--organization", "--organisation", help='An organization, or "" for none.')
@click.option("--bot/--no-bot", default=None, help="Whether this is a program.")
def describe(invocation: Invocation, /, who: str, **said: Any) -> None:
    """Set a person's username, name, team or organization, or mark a bot."""
    if all(value is None for value in said.values()):
        raise UsageError("give at least one of --username, --name, --team, --organization, --bot and --no-bot")
    _print_person(people.describe(invocation.store(), who, **said))


@_command("import")
@click.argument("file", type=click.File("rb"))
@click.option("--format", "form", type=_FILE_FORMATS, help="By default, what the file's name or content says.")
@click.option("--encoding", help="If it is not UTF-8.")
def import_file(invocation: Invocation, file: BinaryIO, form: str | None, encoding: str | None) -> None:
    """Read a .mailmap, a CSV file or SortingHat's JSON. It also holds for identities that arrive later."""
    declared = files.read(file.read(files.MAX_BYTES + 1), str(file.name), _file_format(form), encoding)
    unknown = import_people(invocation.store(), declared)
    waiting = f" Of these, {unknown:,} match no identity yet." if unknown else ""
    invocation.log().info("Imported %s.%s", count_of(len(declared), "record"), waiting)


@_command()
@click.argument("file", type=click.File("wb", atomic=True), default="-")
@click.option("--format", "form", type=_FILE_FORMATS, help="By default, what the file's name says, or else csv.")
def export(invocation: Invocation, file: BinaryIO, form: str | None) -> None:
    """Write everyone as a .mailmap, as CSV or as SortingHat's JSON."""
    with invocation.store().reading() as db:
        everyone = people.listed(db)
    text = files.write(everyone, _file_format(form) or files.format_named_by(str(file.name)) or "csv")
    file.write(text.encode())


@_command()
@click.argument("who")
@click.option("-y", "--yes", is_flag=True, help="Do not ask at a terminal.")
def forget(invocation: Invocation, who: str, yes: bool) -> None:
    """Erase a person's names, addresses and logins from all that is stored, and from later polls.

    Their events stay, under a pseudonym. This cannot be undone. It does not reach git mirrors, backups, or the
    original files of documents.
    """
    store = invocation.store()
    if not yes and sys.stdin.isatty():
        with store.reading() as db:
            _print_person(require(db, who))
        click.confirm("Erase this person for good?", abort=True, err=True)
    erased = people.forget(store, who)
    counts = count_of(erased.items, "item"), count_of(erased.events, "event")
    invocation.log().info("Erased from %s and %s, which now say %s.", *counts, erased.pseudonym)
    if erased.configured:
        invocation.log().warning("%s still names this person; delete that entry.", invocation.config_path())
    with store.reading() as db:
        for source in documents.source_names(db):
            invocation.log().warning(
                "The original files of %s are unchanged, and may name this person; only `remove --purge` drops them.",
                source,
            )


def _file_format(form: str | None) -> str | None:
    return "sortinghat" if form == "json" else form


def _row(person: Person) -> tuple[str, ...]:
    spelled = list(dict.fromkeys(each.email or each.username or each.name or "" for each in person.identities))
    more = f" and {len(spelled) - 2} more" if len(spelled) > 2 else ""
    said = person.username, person.name, person.team, person.organization, "bot" * person.bot
    return *(each or "" for each in said), ", ".join(spelled[:2]) + more


def _brief(person: Person) -> tuple[str, str]:
    return person.username, str(person.identities[0])[:60]


def _print_person(person: Person) -> None:
    said = {"team": person.team, "organization": person.organization, "id": person.id}
    facts = [person.name, "a bot" * person.bot, *(f"{label} {value}" for label, value in said.items() if value)]
    _print_table([(f"{person.username}:", ", ".join(filter(None, facts)))])
    rows = [(each.id, str(each), each.reason or "", each.tied_to or "") for each in person.identities]
    _print_table([("IDENTITY", "", "WHY", "WITH"), *rows])


def _print_table(rows: Iterable[Sequence[str]]) -> None:
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in table(rows))


def _print_json(values: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(each) + b"\n" for each in values)
