"""`tokens`."""

from typing import Literal

import click

from tidings.cli.common import Invocation, common_options, pass_invocation
lazy from tidings.cli.terminal import table
lazy from tidings.store import tokens
lazy from tidings.times import iso


@click.group("tokens", invoke_without_command=True)
@common_options
@pass_invocation
def tokens_group(invocation: Invocation) -> None:
    """List, add and revoke the web server's tokens.

    Once there is a token, every request needs one.
    """
    if click.get_current_context().invoked_subcommand:
        return
    with invocation.store().reading() as db:
        rows = [(token.name, token.role, iso(token.created_at)) for token in tokens.all_tokens(db)]
    if rows:
        click.echo("\n".join(table([("NAME", "ROLE", "CREATED"), *rows])))
    else:
        invocation.log().info("There are no tokens. Make one with: tidings tokens add NAME")


@tokens_group.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["read", "admin"], case_sensitive=False), default="read", show_default=True)
@common_options
@pass_invocation
def add(invocation: Invocation, name: str, role: Literal["read", "admin"]) -> None:
    """Make a token and print it. It cannot be shown again."""
    with invocation.store().writing() as db:
        secret = tokens.create(db, name, role)
    click.echo(secret)


@tokens_group.command()
@click.argument("name")
@common_options
@pass_invocation
def revoke(invocation: Invocation, name: str) -> None:
    """Make a token stop working."""
    with invocation.store().writing() as db:
        tokens.revoke(db, name)
