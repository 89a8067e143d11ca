"""A web server in front of a real one, which counts its requests, delays them, and lets a test step in."""

import urllib3

from tests.support.site import Site

_PASSED_BACK = ("Content-Type", "Location", "Retry-After", "Set-Cookie", "WWW-Authenticate", "MediaWiki-API-Error")


class Proxy(Site):
    def __init__(self, port, latency=0):
        super().__init__(latency=latency)
        self._server_behind = urllib3.HTTPConnectionPool("127.0.0.1", port, maxsize=8, retries=False, timeout=120)
        self.routes["*"] = self.forward

    def forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "accept-encoding"}
        reply = self._server_behind.urlopen(request.method, request.target, request.body or None, headers)
        return reply.status, {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}, reply.data
