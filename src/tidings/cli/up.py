"""`up`."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
lazy import webbrowser
lazy from socket import socket

import click

from tidings.cli import services
from tidings.cli.adding import add_and_say, add_configured_sources
from tidings.cli.common import Invocation, common_options, interval, pass_invocation, secret, setting
lazy from tidings.cli.progress import progress_bars, report
lazy from tidings.jobs.extensions import Supervisor
lazy from tidings.jobs.scheduler import polling, running
lazy from tidings.jobs.wishes import Wish
lazy from tidings.outputs.index import KINDS, IndexWriter
lazy from tidings.outputs.webhook import Webhook
lazy from tidings.store import Store
lazy from tidings.web.server import listen, serve
lazy from tidings.web.visit import Surroundings
lazy from tidings.workers import ProcWorker


@click.command()
@click.argument("urls", metavar="[URL]...", nargs=-1)
@setting("--host", metavar="HOST", default="127.0.0.1", help="Where to listen. Beyond loopback, readers need a token.")
@setting("--port", metavar="PORT", type=click.IntRange(0, 65535), default=8080, help="0 picks a free one.")
@setting("--every", type=interval, help="How often to poll these URLs; 5m for a new source.")
@setting("--no-browser", is_flag=True, type=bool, flag_value=True, default=False, help="Do not open the page.")
@setting(
    "--allow-path",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True),
    help="Let sources that are added over HTTP read here.",
)
@services.redis_option
@services.index_options
@setting("--webhook", metavar="URL", type=secret, help="Post the events here.")
@setting("--webhook-secret", metavar="SECRET", type=secret, help="Sign them with this, as env:NAME or file:PATH.")
@common_options
@pass_invocation
def up(
    invocation: Invocation,
    /,
    urls: tuple[str, ...],
    host: str,
    port: int,
    every: float | None,
    no_browser: bool,
    allow_path: tuple[str, ...],
    redis: str | None,
    **outputs: Any,
) -> None:
    """Add the URLs, then poll all sources and serve the live page."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background job starts with it ignored
    store, cluster = invocation.store(), services.cluster(redis)
    makers, longest_wait = _companions(invocation, **outputs)
    with listen(host, port) as listener:
        add_configured_sources(invocation)
        for url in urls:
            add_and_say(invocation, Wish(url, every=every))
        address = _page_address(listener)
        with (
            suppress(KeyboardInterrupt),  # stopping is how a server ends well
            polling(store, partial(report, even_if_unchanged=False), cluster) as scheduler,
            running(*(make(store, scheduler.engine.holder.name) for make in makers), wait=longest_wait + 1),
            progress_bars(scheduler.engine.progress),
        ):
            invocation.log().info("Tidings is at %s (Ctrl-C stops it)", address)
            if not no_browser:
                _open_in_browser(address)
            serve(store, listener, Surroundings(list(map(Path, allow_path)), scheduler.has_stalled))


def _companions(
    invocation: Invocation, /, webhook: str | None, webhook_secret: str | None, **index: Any
) -> tuple[list[Callable[[Store, str], ProcWorker]], float]:
    """What makes the writers and the extensions' supervisors, and the longest that one of them may take to stop."""
    extensions = invocation.extensions()
    makers: list[Callable[[Store, str], ProcWorker]] = [
        partial(Supervisor, each, invocation.environment()) for each in extensions
    ]
    if engine := services.search_engine(**index):
        makers += [partial(IndexWriter, engine, kind) for kind in KINDS]
    if webhook:
        makers.append(partial(Webhook, webhook, webhook_secret))
    return makers, max((each.stop_wait for each in extensions), default=0)


def _page_address(listener: socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _open_in_browser(address: str) -> None:
    """Only for someone at a desktop: elsewhere a text browser would take over the terminal."""
    if sys.stderr.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
