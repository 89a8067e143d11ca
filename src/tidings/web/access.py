"""Who may ask what. Nothing here does I/O."""

import base64
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from litestar import Request
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from tidings.store.tokens import Token, digest_of

_READING = frozenset({"GET", "HEAD", "OPTIONS"})
_SESSION_PATHS = frozenset({"/sign-in", "/sign-out"})
_PROXY_HEADER = re.compile(r"forwarded|via|x-real-ip|x-forwarded(-.*)?")
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)

AnyRequest = Request[Any, Any, Any]


def admit(request: AnyRequest, tokens: Sequence[Token], *, loopback: bool) -> None:
    """Raise a 401 or a 403 unless the request may go on."""
    path, changes_things = request.scope["path"], request.method not in _READING
    if path == "/webhooks" and request.method == "POST":
        return  # its route checks a signature
    if loopback and not tokens:
        _require_local(request.headers)
    elif path in _SESSION_PATHS:
        if changes_things:
            _require_same_origin(request.headers)
    elif path != "/health" or changes_things:
        scheme, secret = _credentials(request)
        token = find_token(tokens, secret)
        if token is None:
            raise NotAuthorizedException("this needs a valid token; `tidings tokens add NAME` makes one")
        if changes_things and token.role != "admin":
            raise PermissionDeniedException("this token can only read; changing things needs an admin token")
        # A browser sends its cookie, and a password that it remembers, on behalf of any site.
        if changes_things and (scheme == "cookie" or (scheme == "basic" and "origin" in request.headers)):
            _require_same_origin(request.headers)


def may_change(request: AnyRequest, tokens: Sequence[Token], *, loopback: bool) -> bool:
    token = find_token(tokens, _credentials(request)[1])
    return token.role == "admin" if token else loopback and not tokens


def find_token(tokens: Sequence[Token], secret: str) -> Token | None:
    digest = digest_of(secret.strip())
    return next((token for token in tokens if token.digest == digest), None)


def cookie_name(request: AnyRequest) -> str:
    """Browsers share cookies between a host's ports, so two servers there must not use one name."""
    return f"tidings_{(request.scope['server'] or ('', 0))[1]}"


def _credentials(request: AnyRequest) -> tuple[str, str]:
    """How a token was sent, and the token."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return "bearer", value
    if scheme.lower() == "basic" and cookie_name(request) not in request.cookies:
        with suppress(ValueError):
            return "basic", base64.b64decode(value).decode().partition(":")[2]
    return "cookie", request.cookies.get(cookie_name(request), "")


def _require_local(headers: Mapping[str, str]) -> None:
    """Without tokens, the only proof of a right to ask is to be a program on this machine that asks for itself."""
    remedy = "needs a token; `tidings tokens add NAME` makes one"
    if any(map(_PROXY_HEADER.fullmatch, headers)):
        raise PermissionDeniedException(f"a request through a proxy {remedy}")
    if not _LOOPBACK_HOST.fullmatch(headers.get("host", "")):
        raise PermissionDeniedException(f"a request to any Host but localhost or a loopback address {remedy}")
    if "origin" in headers:
        _require_same_origin(headers)


def _require_same_origin(headers: Mapping[str, str]) -> None:
    # A proxy may have rewritten Host, so the browser's own word comes first. It gives that only to HTTPS and loopback.
    own = {f"{scheme}://{headers.get('host', '')}".lower() for scheme in ("http", "https")}
    if headers.get("sec-fetch-site") != "same-origin" and headers.get("origin", "").lower() not in own:
        raise PermissionDeniedException("the request's Origin is not this server")
