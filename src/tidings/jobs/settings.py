"""From the options that a user gives to those that the store keeps, with the secrets set apart."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace
from sqlalchemy import Connection

from tidings.credentials import anchored, is_reference
from tidings.errors import NameTaken, Refused, UsageError
from tidings.fetching import Backend, registry
from tidings.fetching.addresses import host_and_path, is_web
from tidings.fetching.options import Option, by_proper_name, declared, split_secrets
from tidings.jobs.confinement import Confinement
from tidings.model import Json, Source
from tidings.store import Store, sources

MAX_NAME_CHARACTERS = 200
MAX_ADDRESS_BYTES = 2000


# A new credential takes the place of an old one of the other kind, which would otherwise still be sent.
_SUPERSEDED_BY = {"token": ("password", "username"), "password": ("token",)}
_QUEUE_NAME = re.compile(r"[\w.:-]{1,100}")


class Draft(NamedTuple):
    """A source whose settings have been checked."""

    source: Source
    backend: Backend[Any, Any]
    secrets: dict[str, str]

    def save(self, db: Connection) -> None:
        for other, is_active in sources.at(db, self.source.url) if self.backend.erases_what_it_reads else ():
            if is_active and other.type == self.source.type and other.name != self.source.name:
                raise UsageError(
                    f"{other.name} already reads {other.url}, which erases what it gives; change that source"
                )
        former = sources.former_holder_of(db, self.source.name)
        if (
            former
            and (former.type, former.url) != (self.source.type, self.source.url)
            and not (former.type == self.source.type and self.backend.has_universal_keys)
        ):
            raise NameTaken(
                f"{former.name} still holds what it read from {former.url}, which this would overwrite; "
                "choose another name, or remove that source with purge"
            )
        host = host_and_path(self.backend.location)[0]
        sources.save(db, self.source, host, self.secrets, reread=self.backend.rereads_when_changed)


def draft(
    store: Store,
    base: Source,
    settings: Mapping[str, Any],
    *,
    stored: Mapping[str, str] = frozendict(),
    from_address: Mapping[str, str] = frozendict(),
    confinement: Confinement | None = None,
) -> Draft:
    """`base` with these settings. It has the `stored` secrets so far, and its address came with others."""
    retriever = registry.load(base.type)
    options, typed = declared(retriever.options_type), by_proper_name(retriever.options_type, settings)
    if confinement:
        confinement.admit_options(retriever.options_type, typed)
    given: Json = {option: value for option, value in from_address.items() if option in options}
    given |= {each: _anchored(options[each], value) for each, value in typed.items() if not options[each].fetch_only}
    kept = _still_valid(stored, given)
    try:
        backend = retriever(**base.options | kept | given)
        location = backend.location
        urlsplit(location if is_web(location) else "").port  # noqa: B018 - reading it checks it
    except ValueError as error:  # as the standard library complains of a malformed address
        raise UsageError(f"the address is not valid: {error}") from None
    public, secrets = split_secrets(backend.options)
    if confinement and kept and _leads_elsewhere(options, base.options, public, given):
        raise Refused(f"over HTTP, a new address or proxy needs the credentials again: {', '.join(kept)}")
    for option, text in secrets.items():
        if option not in kept:
            # What came out of an address is a value, whatever it looks like.
            refers = not confinement and is_reference(text) and is_reference(str(typed.get(option)))
            kept[option] = text if refers else store.vault.seal(text, stored.get(option, ""))
    source = replace(base, url=base.url or location, options=public)
    _check(source)
    return Draft(source, backend, kept)


def _check(source: Source) -> None:
    for label, text in ("name", source.name), ("project", source.project):
        if text is not None and not (text.strip() and text.isprintable() and len(text) <= MAX_NAME_CHARACTERS):
            raise UsageError(f"a {label} must be 1 to {MAX_NAME_CHARACTERS} printable characters")
    if not source.url.isprintable() or len(source.url.encode()) > MAX_ADDRESS_BYTES:
        raise UsageError(f"an address must be printable, and at most {MAX_ADDRESS_BYTES:,} bytes")
    if source.schedule.queue is not None and not _QUEUE_NAME.fullmatch(source.schedule.queue):
        raise UsageError("a queue's name must be 1 to 100 letters, digits or . : _ -")


def _anchored(option: Option, value: Any) -> Any:
    """A value whose file is named absolutely, since the server may run in another folder."""
    if not isinstance(value, str):
        return value
    if option.secret:
        return anchored(value)
    return str(Path(value).expanduser().absolute()) if option.path and value else value


def _still_valid(stored: Mapping[str, str], given: Json) -> dict[str, str]:
    dropped = set(given)
    for new, old in _SUPERSEDED_BY.items():
        if given.get(new) and old[0] in stored:
            dropped.update(old)
    return {option: text for option, text in stored.items() if option not in dropped}


def _leads_elsewhere(options: Mapping[str, Option], before: Json, after: Json, given: Json) -> bool:
    """Whether stored secrets could now reach another server, which would be a way to read them."""
    return any(
        given.get(name) if option.secret else before.get(name) != after.get(name)
        for name, option in options.items()
        if option.route or (option.required and not option.secret)
    )
