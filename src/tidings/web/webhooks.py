"""Forges' webhooks. What one says is never stored: it only makes sources poll at once."""

import hmac
from asyncio import to_thread
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from urllib.parse import parse_qs

import msgspec
from litestar import post
from litestar.exceptions import PermissionDeniedException

from tidings.errors import TidingsError
from tidings.fetching.addresses import host_and_path
from tidings.store import Store, sources
from tidings.web.visit import Visit

MAX_BODY_BYTES = 25 << 20  # the most that GitHub sends

_SIGNATURES = ("x-hub-signature-256", "x-gitea-signature", "x-forgejo-signature")


@post(
    "/webhooks",
    status_code=202,
    summary="Poll the sources that a webhook of GitHub, GitLab or Gitea concerns",
    security=[{}],
    request_max_body_size=MAX_BODY_BYTES,
)
async def receive(request: Visit) -> dict[str, int]:
    if request.headers.keys().isdisjoint({*_SIGNATURES, "x-gitlab-token"}):
        raise PermissionDeniedException("a webhook must be signed; give it a source's webhook_secret")
    return {"polling": await to_thread(_poll, request.site.store, request.headers, await request.body())}


def _poll(store: Store, headers: Mapping[str, str], body: bytes) -> int:
    is_signed_with = cache(partial(_is_signed, headers, body))

    def signs(stored: str) -> bool:
        with suppress(TidingsError):
            return is_signed_with(store.vault.open({"": stored})[""].encode())
        return False

    with store.reading() as db:
        trusting = {name: url for name, url, stored in sources.with_secret(db, "webhook_secret") if signs(stored)}
    if not trusting:
        raise PermissionDeniedException("the signature fits no source's webhook_secret")
    # One secret may serve a whole organisation. A repository that is not known yet is for the source that finds them.
    about, paths = _repository(body), {name: _path(url) for name, url in trusting.items()}
    names = (
        [name for name, path in paths.items() if path == about]
        or [name for name, path in paths.items() if about.startswith(f"{path}/")]
        or list(trusting)
    )
    with store.writing() as db:
        for name in names:
            sources.poll_now(db, name)
    return len(names)


def _is_signed(headers: Mapping[str, str], body: bytes, secret: bytes) -> bool:
    signature = hmac.new(secret, body, "sha256").hexdigest().encode()
    claims = [(headers.get(name, "").removeprefix("sha256="), signature) for name in _SIGNATURES]
    claims.append((headers.get("x-gitlab-token", ""), secret))
    return bool(secret) and any(claim and hmac.compare_digest(claim.encode(), expected) for claim, expected in claims)


def _repository(body: bytes) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        payload = msgspec.json.decode(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
        return _path(payload.get("project", {}).get("web_url") or payload["repository"]["html_url"])
    return ""


def _path(url: str) -> str:
    return host_and_path(url)[1].strip("/").removesuffix(".git").lower()


ROUTES = [receive]
