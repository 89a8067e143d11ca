"""Giving a browser a cookie for a token, and taking it away."""

from urllib.parse import parse_qs, urlencode

from litestar import Response, get, post
from litestar.response import Redirect

from tidings.web.access import cookie_name, find_token
from tidings.web.page import PATHS
from tidings.web.parameters import query_pairs
from tidings.web.rendering import address, html, render
from tidings.web.visit import Visit

CHALLENGE = 'Bearer realm="Tidings"'

_COOKIE_SECONDS = 30 * 86400


def form(request: Visit, *, refused: bool = False, path: str | None = None) -> Response[str]:
    """`path` is the view to go on to, and by default the one that was asked for."""
    query = urlencode(query_pairs(request))
    response = html(render("sign_in.html", query=query, path=path or request.scope["path"], refused=refused), 401)
    response.set_header("WWW-Authenticate", CHALLENGE)
    return response


@post("/sign-in", include_in_schema=False)
async def sign_in(request: Visit) -> Response[str]:
    fields = parse_qs((await request.body()).decode("latin-1"))
    secret, path = fields.get("token", [""])[0].strip(), fields.get("path", ["/"])[0]
    if not find_token(request.state.tokens, secret):
        return form(request, refused=True, path=path)
    response = _to_page(request, path)
    # Behind a proxy, only the browser knows whether it speaks HTTPS.
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(cookie_name(request), secret, _COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax")
    return response


@get("/sign-in", include_in_schema=False)
async def back_to_form(request: Visit) -> Redirect:
    return _to_page(request)


@post("/sign-out", include_in_schema=False)
async def sign_out(request: Visit) -> Redirect:
    response = _to_page(request)
    response.delete_cookie(cookie_name(request))
    return response


def _to_page(request: Visit, path: str = "/") -> Redirect:
    return Redirect(address(PATHS.get(path, PATHS["/"]).address, query_pairs(request)), status_code=303)


ROUTES = [sign_in, back_to_form, sign_out]
