"""The HTTP client that retrievers extend. Retries, rate limits, redaction and the raw cache all live here."""

import hashlib
import json
import logging
import re
import threading
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from http import HTTPStatus
from itertools import count
from typing import Any
from urllib.parse import urlencode, urlsplit
from zlib import crc32

from msgspec import Struct

from tidings import __version__
from tidings.credentials import REDACTED, conceal, echo_pattern, without_credentials
from tidings.errors import Blocked, CacheMiss, Denied, NotFound, PageInstead, RetryAt, SourceError, Unreachable
from tidings.fetching import pacing
from tidings.fetching.addresses import host_and_path, joined, same_server, with_parameters
from tidings.fetching.context import Context
from tidings.fetching.options import WebOptions, secret_texts
from tidings.fetching.parallel import in_order
from tidings.model import Exchange, Reply
from tidings.text import to_json
from tidings.times import iso
lazy from tidings.fetching import network
lazy from tidings.fetching.network import NoReply

log = logging.getLogger(__name__)

RETRY_DELAYS = (0.3, 0.6, 1.2)
SHORT_WAIT = 5.0
LONGEST_WAIT = 86400.0
MAX_REFUSALS = 6
MAX_REDIRECTS = 10
TURNS_BOOKED = 3  # few, so that a change of rate takes effect at once

_PASSING_FAULTS = frozenset({408, 500, 502, 503, 504})
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_NEXT_LINK = re.compile(r'<([^<>]*)>[^,<]*\brel="?next\b')
_COOKIE = re.compile(r"(?:^|, )([\w.-]+)=([^;,]*)", re.ASCII)
_STATUS_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Validators(Struct, frozen=True, omit_defaults=True):
    """What lets a server answer "not modified". Keep them in the checkpoint or the memory."""

    etag: str | None = None
    last_modified: str | None = None

    @classmethod
    def of(cls, reply: Reply) -> Validators:
        modified = reply.headers.get("last-modified")
        # A time that is still the present second would hide a second change within it.
        return cls(reply.headers.get("etag"), None if modified == reply.headers.get("date") else modified)


class Client:
    """Talks to the service at `base_url`, and gives its credentials to no other host."""

    accept = "application/json"

    def __init__(self, base_url: str, options: WebOptions, context: Context) -> None:
        self.base_url = base_url
        self.options = options
        self.context = context
        secrets = secret_texts(options)
        if options.username:
            secrets.append(self._basic_credentials())
        self._booking = threading.Semaphore(TURNS_BOOKED)
        self._secrets: list[str] = []
        self.keep_secret(*secrets)
        self._cookies: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        # Checksums, since all workers must agree on these names and they must give no secret away.
        self._account = crc32(to_json([options.username, *secrets]))
        self._source = crc32(to_json([self._account, base_url]))

    # What a client may change

    def sign_in(self) -> dict[str, str]:
        """The headers that carry the credentials."""
        if self.options.username:
            return {"Authorization": f"Basic {self._basic_credentials()}"}
        return {"Authorization": f"Bearer {self.options.token}"} if self.options.token else {}

    def signed(self, url: str, body: bytes | None) -> tuple[str, bytes | None]:
        """The address and the body as they are sent, where they carry credentials. Neither is logged or recorded."""
        return with_parameters(url, self.options.secret_query), body

    def scrubbed(self, body: bytes) -> bytes:
        """A reply's body without the secrets that the service adds of its own accord, such as other users' keys."""
        return body

    def admit(self, url: str) -> None:
        """Raise if this address, which a redirect may have named, is not to be asked."""

    def rate(self) -> float | None:
        """The most requests a second that the host should get now."""
        return self.options.max_rate

    def heard(self, status: int | None) -> None:
        """Told how each attempt ended; None if no answer came."""

    def worth_repeating(self, reply: Reply) -> bool:
        """Whether this failure may pass if the same request is made again."""
        return reply.status in _PASSING_FAULTS

    def pause_asked(self, reply: Reply, refusals: int) -> float | None:
        """If the reply is a rate limit, the seconds to wait. `refusals` counts those just before it."""
        asked = reply.headers.get("retry-after", "").strip()
        if reply.status != 429 and not (asked and reply.status in (403, 503)):
            return None
        if re.fullmatch(r"\d+(\.\d+)?", asked):
            return float(asked)
        if until := parsedate_tz(asked):
            sent = server_time(reply)  # the server's clock may differ from ours
            return mktime_tz(until) - (time.time() if sent is None else sent)
        return 4.0**refusals

    def check(self, reply: Reply) -> None:
        """Raise if the reply is a failure."""
        if _is_bot_check(reply):
            raise Blocked(f"{reply.url} is blocked by a bot check; ask its operator to admit Tidings")
        if reply.status < 300 or reply.status == 304:
            return
        answer = f"{reply.url} answered {reply.status} {_STATUS_PHRASES.get(reply.status, '')}".strip()
        if reply.status in (401, 403):
            signed_in = self.sign_in() or self.options.secret_query
            advice = "check the credentials" if signed_in else "it may need a token, or a username and password"
            raise Denied(f"{answer}; {advice}")
        raise NotFound(answer) if reply.status in (404, 410) else SourceError(answer)

    # What a client calls

    def get(self, url: str, params: Mapping[str, Any] | None = None, *, unless: Validators | None = None) -> Reply:
        """Fetch an address, which may be relative to the base. With `unless`, the status may be 304."""
        if params:
            url += ("&" if "?" in url else "?") + urlencode(
                {name: value for name, value in params.items() if value is not None}, doseq=True
            )
        conditions = {"If-None-Match": unless.etag, "If-Modified-Since": unless.last_modified} if unless else {}
        return self.request("GET", url, {name: value for name, value in conditions.items() if value})

    def get_json(self, url: str, params: Mapping[str, Any] | None = None) -> Any:
        return self.json(self.get(url, params))

    def post_json(self, url: str, question: object) -> Any:
        """For services that take a question as a POST. It must be safe to repeat."""
        return self.json(self.request("POST", url, {"Content-Type": "application/json"}, to_json(question)))

    def pages(self, url: str, params: Mapping[str, Any] | None = None) -> Iterator[Reply]:
        """A reply, and those that its `Link` header leads on to."""
        reply = self.get(url, params)
        yield reply
        while (following := self.next_page(reply)) and following != reply.url:
            yield (reply := self.get(following))

    def listed(self, url: str, params: Mapping[str, Any] | None = None) -> list[Any]:
        """The members of all the pages of a JSON list."""
        return [member for reply in self.pages(url, params) for member in self.json(reply)]

    @staticmethod
    def each[Work, Result](function: Callable[[Work], Result], works: Sequence[Work]) -> Iterator[Result]:
        """Like `map`, with several requests under way at once. `function` must leave the poll's memory alone."""
        with ThreadPoolExecutor(pacing.PARALLEL_REQUESTS, thread_name_prefix="requests") as pool:
            yield from in_order(function, works, pool, reach=3 * pacing.PARALLEL_REQUESTS)

    def unrecorded(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Reply:
        """A request that stays out of the raw cache, since it or its reply holds a secret. A replay must not make it.

        Its headers and its body go to no other server.
        """
        assert not self.context.offline
        reply = self._follow(method, joined(self.base_url, url), headers, body, is_secret=bool(headers or body))
        self.check(reply)
        return reply

    def hold_off(self, seconds: float) -> None:
        """Keep this account's next request back, as a good reply may ask."""
        self.context.host(host_and_path(self.base_url)[0]).pause(self._account, min(seconds, LONGEST_WAIT))

    def keep_secret(self, *secrets: str) -> None:
        """Take these out of all later replies and messages."""
        conceal(secrets)
        self._secrets += secrets
        self._echo = echo_pattern(self._secrets, self.options.secret_query or "")

    def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Reply:
        """Any request that is safe to repeat."""
        url = joined(self.base_url, url)
        fingerprint = hashlib.sha256(f"{method} {url}\n".encode() + (body or b"")).hexdigest()[:32]
        if self.context.offline:
            reply = self.context.replay(fingerprint) if self.context.replay else None
            if reply is None:
                raise CacheMiss(f"the raw cache has no reply to {method} {without_credentials(url)}")
        else:
            reply = self._follow(method, url, headers, body)
            if self.context.record:
                self.context.record(Exchange(fingerprint, reply))
        self.check(reply)
        return reply

    @staticmethod
    def json(reply: Reply) -> Any:
        try:
            return json.loads(reply.body)
        except ValueError, RecursionError:
            if "html" in reply.headers.get("content-type", ""):
                raise PageInstead(
                    f"{reply.url} is blocked by a web page, perhaps to sign in, where JSON was expected"
                ) from None
            raise SourceError(f"{reply.url} sent something where JSON was expected") from None

    @staticmethod
    def next_page(reply: Reply) -> str | None:
        """The address that the `Link` header gives as next."""
        link = _NEXT_LINK.search(reply.headers.get("link", ""))
        return joined(reply.url, link[1]) if link else None

    # How a request is made

    def _follow(
        self, method: str, first_url: str, headers: Mapping[str, str], body: bytes | None, *, is_secret: bool = False
    ) -> Reply:
        url = first_url
        for _ in range(MAX_REDIRECTS + 1):
            if is_secret and not same_server(self.base_url, url):
                raise SourceError(
                    f"{self.base_url} leads to {without_credentials(url)}; add that address to sign in there"
                )
            self.admit(url)
            jar = self._cookies[urlsplit(url)[:2]]
            sent = {**headers, "Cookie": "; ".join(map("=".join, list(jar.items())))} if jar else headers
            reply = self._outwait_limits(method, url, sent, body)
            jar.update(_COOKIE.findall(reply.headers.pop("set-cookie", "")))
            if reply.status not in _REDIRECTS or "location" not in reply.headers:
                return reply
            url = joined(url, reply.headers["location"])
            if reply.status == 303:
                method, body = "GET", None
        raise SourceError(f"{without_credentials(first_url)} redirects more than {MAX_REDIRECTS} times")

    def _outwait_limits(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        host = self.context.host(host_and_path(url)[0])
        for refusals in range(MAX_REFUSALS):
            reply = self._retry_faults(host, method, url, headers, body)
            asked = self.pause_asked(reply, refusals)
            if asked is None:
                break
            # A quota is the account's, but being unavailable may be this source's trouble alone.
            host.pause(
                self._source if reply.status == 503 else self._account, min(max(asked, RETRY_DELAYS[0]), LONGEST_WAIT)
            )
        return reply

    def _retry_faults(
        self, host: pacing.Host, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> Reply:
        for attempt in count():
            last = attempt == len(RETRY_DELAYS)
            with self._booking:
                self._await_turn(host, url)
            try:
                with host.slot():
                    reply = self._send(method, url, headers, body)
            except NoReply as failure:
                self.heard(None)
                if last or attempt >= failure.retries:
                    raise Unreachable(f"cannot read {without_credentials(url)}: {failure}") from None
            else:
                self.heard(reply.status)
                if last or not self.worth_repeating(reply) or self.pause_asked(reply, 0) is not None:
                    break
            self.context.sleep(RETRY_DELAYS[attempt])
        return reply

    def _await_turn(self, host: pacing.Host, url: str) -> None:
        has_turn = False
        while True:  # a pause may begin while a request waits for its turn
            pause = max(map(host.pause_left, (self._account, self._source)))
            if pause > SHORT_WAIT:
                reason = f"{host_and_path(url)[0]} asks for a pause until {iso(time.time() + pause)}"
                if not self.context.patient:
                    raise RetryAt(time.time() + pause, reason)
                log.info("%s; waiting", reason)
            self.context.sleep(max(pause, 0))
            if not (rate := self.rate()) or (has_turn and pause <= 0):
                return
            self.context.sleep(host.take_turn(rate))
            has_turn = True

    def _send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        agent = f"Tidings/{__version__}" + (f" ({self.options.contact})" if self.options.contact else "")
        headers = {**network.headers_of(agent), "Accept": self.accept, **headers}
        target = url
        if same_server(self.base_url, url):
            headers = self.sign_in() | headers
            target, body = self.signed(url, body)
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise SourceError("a token or contact holds a character that an HTTP header cannot carry")
        log.debug("%s %s", method, without_credentials(url))
        reply = network.send(method, target, headers, body, self.options, self.context)
        content = self.scrubbed(reply.body)
        if not self._echo:
            return Reply(without_credentials(url), reply.status, reply.headers, content)
        # Services echo keys in their links. Taking them out here keeps them out of all that follows.
        scrub = partial(self._echo.sub, REDACTED.encode())
        received = {name: scrub(value.encode()).decode() for name, value in reply.headers.items()}
        return Reply(without_credentials(url), reply.status, received, scrub(content))

    def _basic_credentials(self) -> str:
        password = self.options.password or self.options.token or ""
        return b64encode(f"{self.options.username}:{password}".encode()).decode()


def server_time(reply: Reply) -> float | None:
    sent = parsedate_tz(reply.headers.get("date", ""))
    return mktime_tz(sent) if sent else None


def _is_bot_check(reply: Reply) -> bool:
    if "x-amzn-waf-action" in reply.headers or reply.headers.get("cf-mitigated") == "challenge":
        return True
    return "text/html" in reply.headers.get("content-type", "") and b'="/.within.website/' in reply.body[:16384]
