"""The routes put together, behind the one gate that every request passes."""

import logging
from typing import Any, cast

from litestar import Litestar, MediaType, Response
from litestar.datastructures import MutableScopeHeaders
from litestar.exceptions import HTTPException
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import ASGIApp, ExceptionHandler, Message, Receive, Scope, Send

from tidings import __version__
from tidings.credentials import redact
from tidings.errors import NameTaken, NoSuchSource, Refused, StoreError, TidingsError, UsageError
from tidings.text import well_formed
from tidings.web import operation, page, publisher, sign_in, sources_api, task_api, webhooks
from tidings.web.rendering import THEME_HASH
from tidings.web.visit import Site, Visit

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 64 << 10

_STATUS_FOR = {NoSuchSource: 404, NameTaken: 409, Refused: 403, UsageError: 400, TidingsError: 422}

_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' '{THEME_HASH}'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(site: Site) -> ASGIApp:
    routes = Litestar(
        [
            route
            for part in (publisher, task_api, sources_api, webhooks, operation, page, sign_in)
            for route in part.ROUTES
        ],
        state=site,
        request_class=Visit,
        request_max_body_size=MAX_BODY_BYTES,
        exception_handlers={Exception: cast("ExceptionHandler[Any]", _explain)},
        logging_config=None,
        debug=False,
        openapi_config=OpenAPIConfig(
            title="Tidings",
            version=__version__,
            path="/openapi.json",
            render_plugins=[JsonRenderPlugin(path="/", media_type=MediaType.JSON)],
            components=Components(security_schemes={"token": SecurityScheme(type="http", scheme="bearer")}),
            security=[{"token": []}],
        ),
    )

    # Litestar's middleware runs only once a route has matched. This also covers 404s, files and routes yet to come.
    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableScopeHeaders.from_message(message).update(_HEADERS)
            await send(message)

        scope["litestar_app"] = routes
        request = Visit(scope)
        try:
            await request.admit()
        except (HTTPException, StoreError) as error:
            await _explain(request, error).to_asgi_response(None, request)(scope, receive, send_protected)
        else:
            await routes(scope, receive, send_protected)

    return gate


def _explain(request: Visit, error: Exception) -> Response[Any]:
    if isinstance(error, TidingsError) and not isinstance(error, StoreError):
        status = next(status for kind, status in _STATUS_FOR.items() if isinstance(error, kind))
        error = HTTPException(redact(str(error)), status_code=status)
    if not isinstance(error, HTTPException):
        is_store = isinstance(error, StoreError)
        logger.error("Could not answer a request: %s", error, exc_info=None if is_store else error)
        error = HTTPException("the server failed; its log says why", status_code=503 if is_store else 500)
    headers = dict(error.headers or {})
    if error.status_code == 401:
        if request.scope["path"] in page.PATHS:
            return sign_in.form(request)
        # Feed readers send a password only when asked for it, but a browser that is asked puts up a dialog.
        for_page = request.scope["path"].startswith(("/page/", "/static/", "/favicon.ico"))
        headers["WWW-Authenticate"] = sign_in.CHALLENGE if for_page else 'Basic realm="Tidings"'
    body = {"error": well_formed(error.detail), **(error.extra if isinstance(error.extra, dict) else {})}
    return Response(body, status_code=error.status_code, headers=headers, media_type=MediaType.JSON)
