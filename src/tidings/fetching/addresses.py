"""Telling kinds of address apart, taking them to pieces and putting them together."""

import ipaddress
import os
import re
import socket
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from tidings.errors import SourceError

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_SCP_LIKE = re.compile(r"(?:[^@/:]+@)?([^/:]+):(.*)")  # git@example.org:team/project


def local_path(url: str) -> Path | None:
    """The file or folder that `url` names, or None if it is on a server."""
    if url.lower().startswith("file://"):
        return Path(unquote(re.sub(r"^file://[^/]*|[?#].*", "", url, flags=re.IGNORECASE)))
    if _SCHEME.match(url) or (_SCP_LIKE.fullmatch(url) and not os.path.lexists(url)):
        return None
    return Path(os.path.expanduser(url))  # noqa: PTH111 - Path.expanduser raises for an unknown user


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def host_and_path(url: str) -> tuple[str, str]:
    """The host, with its port if it has one, and the path of an address. A local one has no host."""
    if path := local_path(url):
        return "", str(path)
    if not _SCHEME.match(url) and (match := _SCP_LIKE.fullmatch(url)):
        return match[1].lower(), match[2]
    authority, _, rest = re.split("[?#]", url.partition("://")[2])[0].partition("/")
    return authority.rpartition("@")[2].lower(), rest


def host_name(url: str) -> str:
    """The host of an address, without its port."""
    return re.sub(r":\d*$", "", unquote(host_and_path(url)[0]))


def joined(base: str, link: str) -> str:
    """The web address that a link at `base` leads to, without its fragment."""
    try:
        url = urljoin(base, link).partition("#")[0]
        if is_web(url) and urlsplit(url).hostname and urlsplit(url).port != 0:
            return url
    except ValueError:
        pass
    raise SourceError(f"{link or base} is not a valid http or https address")


def same_server(base: str, url: str) -> bool:
    """The same scheme, host and port, or the same host moved from http up to https."""
    home, other = urlsplit(base), urlsplit(url)
    default_ports = {"http": 80, "https": 443}
    start, end = ((part.scheme, part.port or default_ports.get(part.scheme)) for part in (home, other))
    return home.hostname == other.hostname and (start == end or (start, end) == (("http", 80), ("https", 443)))


def with_parameters(url: str, parameters: str | None) -> str:
    """An address with these query parameters, in place of any of the same names."""
    if not parameters:
        return url
    place, _, query = url.partition("?")
    names = {each.partition("=")[0] for each in parameters.split("&")}
    kept = [each for each in query.split("&") if each and each.partition("=")[0] not in names]
    return f"{place}?{'&'.join([*kept, parameters])}"


def is_link_local(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_link_local


def refuse_link_local(host: str) -> None:
    """Cloud machines hand out their own credentials at link-local addresses, and no source lives there."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except OSError, ValueError:
        return  # connecting will say so, unless a proxy knows the name
    if any(is_link_local(str(place[4][0])) for place in found):
        raise SourceError(f"{host} is a link-local address, which Tidings never contacts")
