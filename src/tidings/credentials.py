"""Keeping secrets out of addresses, messages and stored replies."""

import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from tidings.errors import TidingsError

REDACTED = "REDACTED"

_SECRET_NAME = re.compile(
    r".*(?:token|secret|passw(?:or)?d|pwd|(?:api|access|pass|auth)[_-]?key|signature|jwt)", re.IGNORECASE
)
_PERHAPS_SECRET_NAME = re.compile(r"(?:.*[_-])?(?:key|auth|pass|sig)", re.IGNORECASE)  # key=CORE may name a project
_ADDRESS = re.compile(
    r"""([a-z][a-z0-9+.-]*://)
    (?:( [^/?#]* | [^/?#:@\[]* :(?!\d*(?:[/?#]|$)) [^@]*(?:@[^/?#]*)? )@)?  # people paste passwords unescaped
    ([^?#]*) (?:\?([^#]*))? (\#.*)?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_PASSWORD_IN_ADDRESS = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")
_SHORTEST_SECRET = 4

_known: tuple[str, ...] = ()
_known_lock = threading.Lock()


def split_credentials(url: str) -> tuple[str, dict[str, str]]:
    """An address without its credentials, and those as the options that carry them."""
    match = _ADDRESS.fullmatch(url)
    if not match:
        return url, {}
    scheme, user, place, query, fragment = match.groups("")
    username, _, password = user.partition(":")
    parameters = query.split("&")
    secret = [each for each in parameters if _is_secret(each)]
    found = {"username": unquote(username), "password": unquote(password), "secret_query": "&".join(secret)}
    is_ssh_login = "ssh" in scheme and not password
    if is_ssh_login or not (user or secret):
        return url, {}
    public = "&".join(each for each in parameters if each not in secret)
    return scheme + place + (public and f"?{public}") + fragment, {name: text for name, text in found.items() if text}


def _is_secret(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    return bool(
        value and (_SECRET_NAME.fullmatch(name) or (_PERHAPS_SECRET_NAME.fullmatch(name) and is_distinctive(value)))
    )


def without_credentials(url: str) -> str:
    return split_credentials(url)[0]


def is_reference(secret: str) -> bool:
    return secret.startswith(("env:", "file:"))


def anchored(text: str, folder: Path = Path()) -> str:
    """`file:PATH` with its path made absolute from `folder`, since a server may run anywhere; other text as it is."""
    if not text.startswith("file:") or text.startswith("file://"):
        return text
    return f"file:{(folder / Path(text.removeprefix('file:')).expanduser()).absolute()}"


def resolve(secret: str) -> str:
    """The value behind `env:NAME` or `file:PATH`; any other text stands for itself."""
    kind, _, name = secret.partition(":")
    if not is_reference(secret):
        return secret
    try:
        return os.environ[name] if kind == "env" else Path(name).expanduser().read_text("utf-8-sig").strip()
    except KeyError:
        raise TidingsError(
            f"the environment variable {name} is not set where Tidings runs; set it there, or use file:PATH"
        ) from None
    except OSError as error:
        raise TidingsError(f"cannot read the secret in {name}: {error.strerror}") from None


def spellings(secrets: Iterable[str]) -> list[str]:
    """Each secret as it is and as an address would spell it, longest first."""
    found = {spell(secret) for secret in secrets for spell in (str, quote, quote_plus)}
    return sorted(found, key=len, reverse=True)


def is_distinctive(secret: str) -> bool:
    """Whether finding this text in a reply means finding the secret, and not a word that equals it."""
    return len(secret) >= 16 or (len(secret) >= 8 and not secret.isalpha())


def echo_pattern(secrets: list[str], secret_query: str) -> re.Pattern[bytes] | None:
    """Finds a distinctive secret anywhere, and any other only as the whole value of its own parameter."""
    anywhere = [re.escape(secret) for secret in spellings(filter(is_distinctive, secrets))]
    parameters = (parameter.partition("=") for parameter in secret_query.split("&"))
    as_values = [rf"(?<={re.escape(name)}=){re.escape(value)}(?![\w%-])" for name, _, value in parameters if value]
    return re.compile("|".join(anywhere + as_values).encode()) if anywhere or as_values else None


def conceal(secrets: Iterable[str]) -> None:
    """Have `redact` remove these from now on."""
    global _known  # noqa: PLW0603 - one process has one log
    with _known_lock:
        if new := {each for each in spellings(secrets) if len(each) >= _SHORTEST_SECRET}.difference(_known):
            _known = tuple(sorted(new.union(_known), key=len, reverse=True))


def redact(message: str) -> str:
    """A log line or error with every secret that this process has seen taken out."""
    for secret in _known:
        message = message.replace(secret, REDACTED)
    return _PASSWORD_IN_ADDRESS.sub(rf"\1{REDACTED}@", message)
