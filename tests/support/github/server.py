"""Signing in, quotas and conditional requests, in front of both APIs."""

import hashlib
import json
import time
from collections import Counter

from tests.support.github.records import Records
from tests.support.github.rest import Refusal, Rest
from tests.support.github.world import World

TOKEN = "ghp_0nlyForTheStandIn0123456789"


class Hub:
    """It starts with the empty repository acme/rocket. The settings below choose among GitHub's known behaviours."""

    def __init__(self, site):
        self.site, self.url, self.requests = site, site.url, site.requests
        self.world, self.records, self.nodes = World(), Records(site.url), {}
        self.repo = self.world.repository()
        self.address = f"{self.url}/acme/rocket"
        self.tokens = {TOKEN}
        self.app_key = None
        """The public key of App 42."""
        self.used = Counter()
        """Requests and points, by token and quota."""
        self.quota = None
        """As on Enterprise Server, there are no limits and no headers about them until this is set."""
        self.window = 3600
        self.limit_type = "RATE_LIMITED"
        self.since_excludes = False
        self.gives_cursors = False
        self.deepest_page = 99
        self.heaviest_page = self.longest_nested_list = 100
        self.heaviest_query = float("inf")
        """In possible nodes. A heavier one times out."""
        self.has_graphql = self.grants_profiles = True
        self.forbidden_numbers = set()
        self.hides_issues = None
        """The status and the message that an issue gives, while only pull requests are listed."""
        self.interfere = lambda request: None
        """Sees each request first, and may answer it."""
        site.routes["*"] = self._answer

    def asked(self, part):
        return [request for request in self.requests if part in request.target]

    def _answer(self, request):
        if (answer := self.interfere(request)) is not None:
            return answer
        if not request.path.startswith("/api/"):
            return 404, {"Content-Type": "text/html"}, "<html>Not Found</html>"
        token = request.headers.get("Authorization", "").partition(" ")[2]
        try:
            if request.path.startswith("/api/v3/app/"):
                return self._app(request, token)
            if token and token not in self.tokens:
                raise Refusal(401, "Bad credentials")
            return self._graphql(request, token) if request.path == "/api/graphql" else self._rest(request, token)
        except Refusal as refusal:
            return refusal.answer

    def _limits(self, token, quota):
        if self.quota is None:
            return {}
        used = min(self.used[token, quota], self.quota)
        values = {"limit": self.quota, "used": used, "remaining": self.quota - used, "resource": quota}
        return {
            f"x-ratelimit-{name}": value for name, value in (values | {"reset": int(time.time()) + self.window}).items()
        }

    def _rest(self, request, token):
        if request.path == "/api/v3/rate_limit":
            return 200, self._limits(token, "core"), {"resources": {}}
        if self.quota is not None and self.used[token, "core"] >= self.quota:
            raise Refusal(403, "API rate limit exceeded for 127.0.0.1.", **self._limits(token, "core"))
        self.used[token, "core"] += 1
        answer = Rest(self, request).answer()
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        body = json.dumps(body).encode()
        headers |= {"ETag": f'W/"{hashlib.sha1(body).hexdigest()}"', "Content-Type": "application/json"}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            status, body = 304, b""
            self.used[token, "core"] -= bool(token)
        return status, headers | self._limits(token, "core"), body

    def _graphql(self, request, token):
        from tests.support.github import queries

        if not self.has_graphql:
            raise Refusal(404)
        if not token:
            raise Refusal(401, "This endpoint requires you to be authenticated.")
        text = json.loads(request.body)["query"]
        try:
            document, points, nodes = queries.prepared(text)
            if self.quota is not None and self.used[token, "graphql"] + points > self.quota:
                raise queries.Failure(self.limit_type, "API rate limit exceeded for user ID 1.")
            if "organizations" in text and not self.grants_profiles:
                raise queries.Failure("INSUFFICIENT_SCOPES", "The 'email' field requires ['user:email', 'read:user']")
        except queries.Failure as failure:
            return 200, self._limits(token, "graphql"), {"errors": [{"type": failure.kind, "message": str(failure)}]}
        self.used[token, "graphql"] += points
        if nodes > self.heaviest_query:
            raise Refusal(504, "We couldn't respond to your request in time.")
        return 200, self._limits(token, "graphql"), queries.execute(self, document)

    def _app(self, request, proof):
        import jwt

        try:
            claims = jwt.decode(proof, jwt.Key.load(self.app_key, "RS256"), ["RS256"], issuer="42")
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        assert claims["exp"] <= time.time() + 600
        if request.method == "GET":
            return [{"id": 1, "account": {"login": "other"}}, {"id": 2, "account": {"login": "Acme"}}]
        self.tokens.add(token := f"ghs_0nlyForInstallation{request.path.split('/')[-2]}")
        return 201, {}, {"token": token, "expires_at": "2099-01-01T00:00:00Z"}
