"""Adding, editing and removing sources."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace as changed
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from tidings import people
from tidings.credentials import split_credentials
from tidings.errors import SourceError, TidingsError, UsageError
from tidings.fetching import Backend, Context, RemoteOptions, registry
from tidings.fetching.addresses import host_and_path, is_web, local_path
from tidings.fetching.options import by_proper_name, declared
from tidings.jobs.confinement import Confinement
from tidings.jobs.naming import fresh_name, stem_of
from tidings.jobs.recognition import recognise
from tidings.jobs.settings import Draft, draft
from tidings.jobs.wishes import Wish
from tidings.model import Found, Json, Source
from tidings.store import Store, artifact_names, purging, sources

Added = tuple[Source, bool]  # a source, and whether it is new

# What a source hands on to those that it finds, if they take it.
_HANDED_ON = {*declared(RemoteOptions), "contact", "max_rate", "full_every"} - {"category"}


def add_address(
    store: Store, wish: Wish, confinement: Confinement | None = None, *, only_if_new: bool = False
) -> list[Added]:
    """Add the sources that an address stands for, or apply the settings to those that are already there."""
    if confinement:
        confinement.admit_address("url", wish.url.strip())
    url, in_url = split_credentials(_located(wish.url))
    whole = not (wish.type or wish.settings.get("category"))
    wish = changed(wish, url=url, type=wish.type and wish.type.lower())
    with store.reading() as db:
        there = [source for source, _ in sources.at(db, url)]
    if there and only_if_new:
        return []
    if not wish.type:
        # Of the sources for a forge's repository, git knows least about the others.
        known = min(there, key=lambda source: (source.name != wish.name, source.type == "git"), default=None)
        context = Context(data_folder=store.folder)
        wish = changed(
            wish, type=known.type if known else recognise(url, in_url | dict(wish.settings), context, confinement)
        )

    # A second source for one address is told from the first by what it reads.
    stem = f"{stem_of(url)}-{wish.settings.get('category') or wish.type}" if there else stem_of(url)
    plans = [_plan(store, wish, in_url, confinement, stem)]
    if whole and (parts := _parts(store, plans[0])):
        plans = [_plan(store, part, in_url, confinement, name) for part, name in parts]
    if all(plan.changes_nothing() for plan in plans):  # as for each source of a config, at every start
        return [(plan.made.source, False) for plan in plans]
    with store.writing() as db:
        return [plan.carry_out(db) for plan in plans]


class _Basis(NamedTuple):
    """What the store has to say about a wish: the source to build on, and its secrets."""

    source: Source
    secrets: dict[str, str]
    active: Source | None
    """The same as it is stored, unless it is new."""


class _Plan(NamedTuple):
    """A wish, drafted before the write lock is taken, since checking it may look up hosts."""

    wish: Wish
    stem: str
    basis: _Basis
    made: Draft
    redraft: Callable[[_Basis], Draft]

    def changes_nothing(self) -> bool:
        return (self.made.source, self.made.secrets) == (self.basis.active, self.basis.secrets)

    def carry_out(self, db: Connection) -> Added:
        basis = _basis(db, self.wish, self.stem)
        made = self.made if basis == self.basis else self.redraft(basis)
        made.save(db)
        return made.source, basis.active is None


def _plan(store: Store, wish: Wish, in_url: Json, confinement: Confinement | None, stem: str) -> _Plan:
    def drafted(basis: _Basis) -> Draft:
        made = draft(
            store, basis.source, wish.settings, stored=basis.secrets, from_address=in_url, confinement=confinement
        )
        made.backend.validate()
        if confinement:
            confinement.admit_address("url", made.backend.location)
        return made

    with store.reading() as db:
        basis = _basis(db, wish, stem)
    return _Plan(wish, stem, basis, drafted(basis), drafted)


def _parts(store: Store, whole: _Plan) -> list[tuple[Wish, str]]:
    """A wish and a name for each part, if the address stands for several sources. This may ask its server."""
    wish, first, is_new = whole.wish, whole.made, whole.basis.active is None
    if type(first.backend).parts is Backend.parts:
        return []  # without opening its secrets, which may be meant for the server's environment
    context = Context(data_folder=store.folder)
    parts = first.backend.changed(context, category=None, **_openable(store, first.secrets)).parts()
    if len(parts) == 1 and parts[0].type == wish.type and not is_new:
        return []  # it is there already, under this spelling of its address
    common = _get_common_prefix(part.name for part in parts)
    if (
        wish.name
        and not is_new
        and any(part.name != common and wish.name.endswith(part.name[len(common) :]) for part in parts)
    ):
        return []  # one of the parts is named, and only that one is meant
    wishes = []
    for part in parts:
        takes = declared(registry.load(part.type).options_type)
        given = by_proper_name(first.backend.options_type, wish.settings)
        settings = {option: value for option, value in given.items() if option in takes} | part.options
        name = wish.name and wish.name + part.name.removeprefix(common)
        wishes.append((changed(wish, url=part.url, type=part.type, name=name, settings=settings), part.name))
    return wishes


def _get_common_prefix(names: Iterable[str]) -> str:
    """Return the leading hyphen-separated words that all `names` share."""
    columns = zip(*(name.split("-") for name in names), strict=False)
    return "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))


def _openable(store: Store, secrets: Mapping[str, str]) -> dict[str, str | None]:
    try:
        return dict(store.vault.open(secrets))
    except TidingsError:
        return dict.fromkeys(secrets)


def add_source(store: Store, url: str, **wish: Any) -> Added:
    """`add_address` for those who expect one source."""
    return add_address(store, Wish(url, **wish))[0]


def add_found(store: Store, finder: Source, secrets: Mapping[str, str], found: Found) -> None:
    """Add a source that a poll came across, unless it is there already or a user has removed it."""
    if not is_web(found.url):  # a service's word is no reason to read this machine's files
        return
    wish = Wish(split_credentials(found.url)[0], found.type, None, finder.project, finder.every, found.options)
    with store.reading() as db:
        if _meant(db, wish)[0]:
            return
    retriever = registry.load(found.type)
    takes = declared(retriever.options_type).keys()
    options = {name: value for name, value in finder.options.items() if name in takes & _HANDED_ON}
    same_host = host_and_path(found.url)[0] == host_and_path(finder.url)[0]
    with store.writing() as db:
        if not _meant(db, wish)[0]:
            base = Source(
                name=fresh_name(db, found.name),
                type=found.type,
                url=wish.url,
                project=finder.project,
                every=finder.every,
                options=options,
            )
            stored = {name: text for name, text in secrets.items() if same_host and name in takes}
            draft(store, base, retriever.options_for(wish.url) | found.options, stored=stored).save(db)


def edited(store: Store, source: Source, settings: Mapping[str, Any], confinement: Confinement | None = None) -> Draft:
    """A changed source, with these options changed too. Its checkpoint stays, so what it reads cannot change."""
    with store.reading() as db:
        stored = sources.stored_secrets(db, source.name)
    before = draft(store, source, {}, stored=stored).backend
    after = draft(store, source, settings, stored=stored, confinement=confinement)
    if (before.origin, before.location) != (after.backend.origin, after.backend.location):
        raise UsageError("options: a source's address cannot be changed; add another source")
    after.backend.validate()
    return after


def remove_source(store: Store, name: str, *, purge: bool = False) -> None:
    with store.writing() as db:
        source_id, source = sources.remove(db, name)
        if purge:
            people.declare_aliases(db, source_id, ())
    if purge:
        purging.purge(store, source_id)
        with store.writing() as db:
            sources.note_purged(db, source_id)
        artifact_names.drop_unused(store)
        people.drop_unused(store)
    discard_files(store, source.url)


def discard_files(store: Store, url: str) -> None:
    """Delete what this machine keeps for the sources at an address, such as a mirror, once all are removed."""
    with store.reading() as db:
        there = sources.at(db, url)
    if any(is_active for _, is_active in there):
        return
    for source, _ in there:
        with suppress(TidingsError):  # its retriever may be gone, or want the secrets that were erased
            registry.load(source.type)(**source.options).changed(Context(data_folder=store.folder)).discard()


def _basis(db: Connection, wish: Wish, stem: str) -> _Basis:
    assert wish.type
    old, is_active = _meant(db, wish)
    if old and is_active:
        base = old
    else:
        url = old.url if old else wish.url
        base = Source(name="", type=wish.type, url=url, options=registry.load(wish.type).options_for(url))
    base = replace(
        base,
        name=wish.name if wish.name is not None else old.name if old else fresh_name(db, stem),
        project=wish.project if wish.project is not None else old and old.project,
        every=wish.every or base.every,
        schedule=replace(base.schedule, **wish.schedule),
    )
    return _Basis(base, sources.stored_secrets(db, base.name), old if is_active else None)


def _located(url: str) -> str:
    """A local path made absolute, so that it means the same from any folder; any other address as it is."""
    if not url.strip():
        raise UsageError("the address is empty")
    path = local_path(url)
    if path is None and re.match(r"[\w.-]+:\d+(/|$)", url):  # git would take it for a folder on an SSH server
        raise UsageError(f"{url} has no scheme; a web address starts with http:// or https://")
    if path is None:
        if not url.isprintable():
            raise UsageError(f"the address {url!r} holds a character that is not printable")
        return url.strip()
    # Path.exists raises on a name that is too long, and the folders of a Subversion repository are not on the disk.
    if not os.path.exists(path) and not registry.load("svn").claims(url):  # noqa: PTH110
        hint = "; a web address starts with https://" if re.match(r"[\w-]+(\.[\w-]+)+/", url) else ""
        raise SourceError(f"{url} does not exist{hint}")
    absolute = os.path.abspath(path)  # noqa: PTH100 - links stay, since the user may repoint them
    if not absolute.isprintable():
        raise UsageError(f"the path {absolute!r} is not printable UTF-8; add a link to it instead")
    return absolute


def _meant(db: Connection, wish: Wish) -> tuple[Source | None, bool]:
    """The source that is being added again, if any, and whether it is active.

    A removed one counts too, since taking up its name keeps its events from being stored twice.
    """
    for source, is_active in sources.at(db, wish.url):
        if source.type == wish.type and (source.name == wish.name if wish.name else _has_category(source, wish)):
            return source, is_active
    if wish.name and (other := sources.named(db, wish.name)):
        raise UsageError(f"{other.name} already reads {other.url} as {other.type}; choose another name")
    return None, False


def _has_category(source: Source, wish: Wish) -> bool:
    retriever = registry.load(source.type)
    wanted = wish.settings.get("category") or retriever.options_for(wish.url).get("category") or retriever.categories[0]
    return bool(wanted == source.options.get("category", retriever.categories[0]))
