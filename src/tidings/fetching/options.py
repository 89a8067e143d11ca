"""Options are declared once, as typed fields. Flags, validation and the reference all come from them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from tidings.credentials import split_credentials
from tidings.errors import UsageError, did_you_mean
from tidings.model import Json
from tidings.times import aware, parse_time

_LARGEST_FRACTION = 1_000_000  # these are seconds and rates, and a socket cannot wait much longer
_SWITCH_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def about(
    description: str,
    *,
    flags: tuple[str, ...] = (),
    aliases: tuple[str, ...] = (),
    secret: bool = False,
    path: bool = False,
    route: bool = False,
    trusted: bool = False,
    fetch_only: bool = False,
    above: float | None = None,
) -> Meta:
    """Describe an option, as in `Annotated[str, about("...")]`.

    `flags` come beside the one made from its name, and `aliases` are other names for it. A `secret` is stored
    encrypted and never shown. A `path` names a local file. A `route` decides which server gets the credentials, as
    every required option is taken to do, so changing it over HTTP needs them again. A `trusted` option names code to
    run or a place to write, and is refused over HTTP. A `fetch_only` option means nothing to a source.
    """
    traits = {"secret": secret, "path": path, "route": route, "trusted": trusted, "fetch_only": fetch_only}
    return Meta(description=description, gt=above, extra={"flags": flags, "aliases": aliases, **traits})


IGNORED = about("", fetch_only=True)
"""Describes an option that is taken only so that calls written for Perceval or Graal work. Help leaves it out."""


class Options(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """What every retriever takes. A subclass's required fields are its positional arguments."""

    category: Annotated[str | None, about("Which kind of item to read")] = None
    tag: Annotated[str | None, about("A label for the items; their origin by default")] = None
    from_date: Annotated[datetime | None, about("Leave out items last changed before this time")] = None
    to_date: Annotated[datetime | None, about("Leave out items last changed after this time")] = None
    filter_classified: Annotated[bool, about("Leave out the fields that the retriever marks as personal")] = False
    no_archive: Annotated[bool, about("Keep no replies in the raw cache")] = False
    archive_path: Annotated[
        str | None, about("Keep the raw cache in this folder, for good", trusted=True, fetch_only=True)
    ] = None


class RemoteOptions(Options, kw_only=True, frozen=True):
    """What every retriever that signs in to a server takes."""

    username: Annotated[
        str | None, about("The name to sign in with", flags=("-u", "--backend-user"), aliases=("user",), secret=True)
    ] = None
    password: Annotated[str | None, about("Its password", flags=("-p", "--backend-password"), secret=True)] = None
    token: Annotated[
        str | None, about("An access token", flags=("-t", "--api-token"), aliases=("api_token",), secret=True)
    ] = None
    webhook_secret: Annotated[str | None, about("What its forge's webhooks are signed with", secret=True)] = None
    ssl_verify: Annotated[bool, about("Check the server's certificate", route=True)] = True
    ca_file: Annotated[str | None, about("A file of certificates to trust, in PEM format", path=True, route=True)] = (
        None
    )
    proxy: Annotated[str | None, about("An HTTP proxy, in place of the environment's", secret=True, route=True)] = None
    timeout: Annotated[float, about("Seconds of silence after which a request has failed", above=0)] = 30.0


class WebOptions(RemoteOptions, kw_only=True, frozen=True):
    """What every retriever with an HTTP `Client` takes."""

    secret_query: Annotated[str | None, about("Query parameters that sign in, such as key=abc", secret=True)] = None
    contact: Annotated[str | None, about("Your address, for the User-Agent")] = None
    max_rate: Annotated[float | None, about("At most this many requests a second to one host", above=0)] = None
    full_every: Annotated[str | None, about("How often to read everything again, such as 30d")] = None
    sleep_for_rate: Annotated[bool, IGNORED] = False
    min_rate_to_sleep: Annotated[int | None, IGNORED] = None
    max_retries: Annotated[int | None, IGNORED] = None
    sleep_time: Annotated[float | None, IGNORED] = None


class Option(Struct, frozen=True, kw_only=True):
    """One declared option."""

    name: str
    annotation: Any
    kind: type
    choices: tuple[str, ...]
    required: bool
    default: Any
    description: str = ""
    flags: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    secret: bool = False
    path: bool = False
    route: bool = False
    trusted: bool = False
    fetch_only: bool = False

    def convert(self, value: Any) -> Any:
        """The value in this option's type, from that type or from text as people type it."""
        if self.kind is datetime and type(value) is int and 1000 <= value < 10**8:
            value = str(value)  # 2024 or 20240131, written without quotes
        if isinstance(value, str):
            if self.kind is datetime:
                value = parse_time(value)
            elif self.kind is list:
                value = [member.strip() for member in value.split(",") if member.strip()]
            elif self.kind is bool:
                value = _SWITCH_WORDS.get(value.strip().lower(), value)
        elif self.kind is datetime and hasattr(value, "isoformat"):
            value = aware(datetime.fromisoformat(value.isoformat()))
        elif hasattr(value, "__fspath__"):
            value = value.__fspath__()
        converted = msgspec.convert(value, self.annotation, strict=False)
        if self.kind is float and not abs(converted) <= _LARGEST_FRACTION:
            raise UsageError(f"it must be a number up to {_LARGEST_FRACTION:,}")
        return converted


@cache
def declared(options: type[Options]) -> dict[str, Option]:
    """The options of a class by name, positional ones first."""
    found = {}
    for field in msgspec.structs.fields(options):
        hint, meta = get_args(field.type) if get_origin(field.type) is Annotated else (field.type, Meta())
        if type(None) in get_args(hint):
            hint = get_args(hint)[0]
        choices = get_args(hint) if get_origin(hint) is Literal else ()
        found[field.name] = Option(
            name=field.name,
            annotation=Annotated[hint, meta],
            kind=str if choices else get_origin(hint) or hint,
            choices=choices,
            required=field.required,
            default=None if field.default is msgspec.NODEFAULT else field.default,
            description=meta.description or "",
            **meta.extra or {},
        )
    return found


def by_proper_name(options: type[Options], values: Mapping[str, Any]) -> Json:
    """The same values under their options' own names, whichever alias, letter case or dash was typed."""
    names = {name: option.name for option in declared(options).values() for name in (option.name, *option.aliases)}
    renamed = {}
    for typed, value in values.items():
        name = typed.strip().lower().replace("-", "_")
        if name not in names:
            advice = did_you_mean(name, names) or f"the options are {', '.join(declared(options))}"
            raise UsageError(f"unknown option {typed!r}; {advice}")
        renamed[names[name]] = value
    return renamed


def build[OptionsT: Options](options: type[OptionsT], arguments: Sequence[Any], named: Mapping[str, Any]) -> OptionsT:
    """Check a call's values, and name the option that is wrong or missing. Credentials leave their addresses."""
    known = declared(options)
    values = by_proper_name(options, {**dict(zip(known, arguments, strict=False)), **named})
    for name, value in list(values.items()):
        if isinstance(value, str) and not known[name].secret:
            values[name], found = split_credentials(value)
            values |= {option: secret for option, secret in found.items() if option in known and not values.get(option)}
    converted = {}
    for name, option in known.items():
        if values.get(name) not in (None, ""):
            try:
                converted[name] = option.convert(values[name])
            except (msgspec.ValidationError, UsageError) as error:
                raise UsageError(f"option {name}: {error}") from None
        elif option.required:
            raise UsageError(f"option {name} is required")
    return options(**converted)


def split_secrets(options: Options) -> tuple[Json, dict[str, str]]:
    """The options that differ from their defaults, as JSON values: those that may be shown, and the rest."""
    values: Json = msgspec.to_builtins(options)
    secrets = {name: values.pop(name) for name in list(values) if declared(type(options))[name].secret}
    return values, {name: ",".join(text) if isinstance(text, list) else text for name, text in secrets.items()}


def secret_texts(options: Options) -> list[str]:
    """The pieces of text that would give a secret away."""
    secrets = split_secrets(options)[1]
    members = [each for name in secrets if isinstance(several := getattr(options, name), list) for each in several]
    texts = members + [parameter.partition("=")[2] for parameter in secrets.pop("secret_query", "").split("&")]
    secrets.pop("webhook_secret", None)  # no poll uses it
    secrets.pop("proxy", None)  # only its password is secret, and `redact` knows one in an address
    username = secrets.pop("username", "")
    if len(username) >= 20 and "@" not in username:  # a token in the user's place, as some forges take it
        texts.append(username)
    return [text for text in (*texts, *secrets.values()) if text]
