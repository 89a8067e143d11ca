"""Binding a port and serving on it until a signal says to stop."""

import asyncio
import gc
import ipaddress
import os
import signal
import socket
from contextlib import ExitStack

import uvicorn

from tidings.errors import TidingsError, UsageError
from tidings.store import Store
from tidings.web.app import create_app
from tidings.web.reading import Reader
from tidings.web.visit import Site, Surroundings
from tidings.web.watching import Watcher

_GRACE_SECONDS = 0.5


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any free one."""
    if not 0 <= port <= 65535:
        raise UsageError(f"{port} is not a port; choose one from 0 to 65535")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise UsageError(f"cannot listen on {host!r}: there is no such host") from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    try:
        sock = socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise TidingsError(f"cannot listen on {host} port {port}: {reason}; choose another --port or --host") from None
    # Connections inherit this. Without it, the body of each reply waits 40 ms behind its headers.
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return sock


def serve(store: Store, sock: socket.socket, surroundings: Surroundings | None = None) -> None:
    """Answer requests until SIGINT or SIGTERM. Only the main thread can hear those."""
    server = Server(store, surroundings, loopback=ipaddress.ip_address(sock.getsockname()[0]).is_loopback)
    with ExitStack() as restore:
        # Once it has stopped, uvicorn raises the signal again for the handler it found. That must not end the process.
        for number in signal.SIGINT, signal.SIGTERM:
            restore.callback(signal.signal, number, signal.signal(number, server.handle_exit))
        gc.freeze()  # a full collection would go through all that was imported, and hold up some request
        server.run([sock])


class Server(uvicorn.Server):
    """Uvicorn, made to stop at once although streams and long polls are open."""

    def __init__(self, store: Store, surroundings: Surroundings | None = None, *, loopback: bool) -> None:
        reader = Reader(store)
        self._watcher = Watcher(reader)
        self.site = Site(
            {
                "store": store,
                "surroundings": surroundings or Surroundings(),
                "reader": reader,
                "watcher": self._watcher,
                "loopback": loopback,
            }
        )
        super().__init__(
            uvicorn.Config(
                create_app(self.site),
                lifespan="off",
                ws="none",
                log_config=None,
                log_level="error",
                access_log=False,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._watcher.close()
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._drop_connections)
        await super().shutdown(sockets)

    def _drop_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
