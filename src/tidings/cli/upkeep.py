"""`backup`, `move` and `reindex`."""

from contextlib import closing
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

import click

from tidings.cli.common import Invocation, common_options, pass_invocation, secret
from tidings.cli.services import index_options, search_engine
from tidings.errors import TidingsError, UsageError
lazy from tidings.cli.terminal import count_of
lazy from tidings.jobs.holder import Holder
lazy from tidings.outputs.index import reindex
lazy from tidings.store import Store, copying, sources
lazy from tidings.store.database import FILE_NAME

_FILE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


@click.command()
@click.argument("target", metavar="FOLDER")
@common_options
@pass_invocation
def backup(invocation: Invocation, target: str) -> None:
    """Copy the store as it is at one moment, while it is in use.

    FOLDER then works as a data folder. A name that ends in .db gets only the database's file.
    """
    place = Path(target).expanduser().absolute()
    file = place if place.suffix.lower() in _FILE_SUFFIXES else place / FILE_NAME
    if file.exists():
        raise UsageError(f"{file} exists, and a backup overwrites nothing")
    store = invocation.store()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=file.parent, prefix=".unfinished-") as scratch:
        with Store(Path(scratch)) as draft:
            events = copying.copy(store, draft, followers_too=False)
        draft.path.rename(file)
    invocation.log().info("Copied %s to %s", count_of(events, "event"), file)
    _remind_of_key(invocation, store)


@click.command()
@click.argument("url", type=secret)
@common_options
@pass_invocation
def move(invocation: Invocation, url: str) -> None:
    """Copy the store into an empty PostgreSQL database.

    Name that as --database from then on.
    """
    store = invocation.store()
    with closing(Holder(store)) as holder, Store(store.folder, url) as target:
        if target.name == store.name:
            raise UsageError(f"the store is {store.name} already; move it before you set --database")
        if holder.others_are_running():
            raise TidingsError("a server or a sync is using this store, and its next events would stay behind; stop it")
        events = copying.copy(store, target, followers_too=True)
    invocation.log().info(
        "Copied %s to %s. From now on give it as --database, TIDINGS_DATABASE or database in tidings.toml.",
        count_of(events, "event"),
        target.name,
    )
    _remind_of_key(invocation, store)


@click.command("reindex")
@click.argument("mapping", metavar="[MAPPING.json]", required=False)
@index_options
@common_options
@pass_invocation
def rebuild_index(invocation: Invocation, /, mapping: str | None, es_mapping: str | None, **index: Any) -> int:
    """Build the search index anew, with no gap for its readers."""
    engine = search_engine(es_mapping=mapping or es_mapping, **index)
    if engine is None:
        raise UsageError("name the index with --es-index URL")
    with closing(Holder(invocation.store())) as holder:
        holder.release_the_dead()
        refusals = reindex(invocation.store(), engine, holder.name)
    for name, refused in refusals.items():
        invocation.log().info("%s is in place%s", name, f", but turned down {refused:,} documents" if refused else "")
    return int(any(refusals.values()))


def _remind_of_key(invocation: Invocation, store: Store) -> None:
    with store.reading() as db:
        if sources.have_sealed_secrets(db):
            invocation.log().info("The credentials in it open only with the key in %s.", store.vault.place)
