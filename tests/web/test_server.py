import signal
import socket
import subprocess
import sys

import pytest

from tests.web.support import PATIENCE, RunningServer, event
from tidings.errors import TidingsError
from tidings.web.server import listen

SERVE = """
import pathlib, sys
from tidings.store import Store
from tidings.web.server import listen, serve
sock = listen("127.0.0.1", 0)
print(sock.getsockname()[1], flush=True)
serve(Store(pathlib.Path(sys.argv[1])), sock)
print("returned")
"""


def test_a_taken_port_is_one_clear_line():
    with listen("localhost", 0) as first, pytest.raises(TidingsError, match=r"port \d+: address already in use; "):
        listen(*first.getsockname())


@pytest.mark.parametrize(("host", "port"), [("a..b", 0), ("x" * 300, 0), ("127.0.0.1", 70000)])
def test_a_wrong_address_is_one_clear_line(host, port):
    with pytest.raises(TidingsError, match=r"no such host|is not a port"):
        listen(host, port)


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with listen("[::1]", 0) as sock, socket.create_connection(sock.getsockname()[:2]) as client:
        assert client.getpeername()[0] == "::1"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_makes_serve_return_with_requests_open(store, shop, number):
    shop.poll(*(event(f"large {each}", content="x" * 2_000_000) for each in range(6)))
    command = [sys.executable, "-c", SERVE, store.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            server = RunningServer(store)
            server.port = int(process.stdout.readline())
            with (
                server.begin("/events?format=json&after=6&wait=120") as poll,
                server.begin("/events/stream?after=6") as stream,
                server.begin("/events/stream") as never_read,
            ):
                quiet = stream.getresponse()
                assert never_read.getresponse().status == 200
                process.send_signal(number)
                assert process.communicate(timeout=PATIENCE) == ("returned\n", "")
                assert poll.getresponse().read() == b'{"events":[],"next":6}'
                assert quiet.read().startswith(b": keep-alive")
        finally:
            process.kill()
