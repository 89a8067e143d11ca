"""A web server on loopback whose every answer a test decides."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    handler: BaseHTTPRequestHandler

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class Site:
    """`routes` maps a path, or "*", to an answer or to a function from the request to one.

    An answer is a body, or (status, headers, body); a dict or a list is sent as JSON. None means that the function has
    dealt with the connection.
    """

    def __init__(self, tls=None, latency=0, host="127.0.0.1"):
        self.routes = {}
        self.latency = latency
        self.requests = []
        self.closing = threading.Event()
        self._server = _Server((host, 0), _Handler)
        self._server.site = self
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def in_turn(self, path, *answers):
        """Give these answers one after another, and the last for ever."""
        left = list(answers)
        self.routes[path] = lambda request: left.pop(0) if left[1:] else left[0]

    def stall(self, request):
        self.closing.wait(60)

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.socket.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self)
        site.requests.append(request)
        site.closing.wait(site.latency)
        answer = site.routes.get(request.path, site.routes.get("*", (404, {}, "")))
        while callable(answer):
            answer = answer(request)
        if answer is None or site.closing.is_set():
            self.close_connection = True
            return
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        if isinstance(body, dict | list):
            headers, body = {"Content-Type": "application/json"} | headers, json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)
        self.close_connection = int(headers.get("Content-Length", 0)) > len(body)

    do_HEAD = do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
