"""Asking a site politely: robots.txt, a rate that gives way to trouble, and no host that nobody named."""

import ipaddress
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from protego import Protego

from tidings.errors import Blocked, NotFound, SourceError
from tidings.fetching import Context
from tidings.fetching.client import Client, Validators
from tidings.model import Reply
from tidings.retrievers.documents import impostors
from tidings.retrievers.documents.options import DocumentsOptions

RATE = 1.0
LOOPBACK_RATE = 500.0
SLOWEST = 64  # times the usual gap between requests
ROBOTS_BYTES = 500 << 10  # as much as RFC 9309 asks a crawler to read

_AGENT = "Tidings"
_FIRST_DELAY_SECONDS = 0.05
_PROBE = {"Range": "bytes=0-16383", "accept-encoding": "identity"}


class Disallowed(SourceError):
    """The site's robots.txt keeps crawlers from this address."""


class NoRobots(SourceError):
    """Nobody knows what the site allows, so it is not crawled."""


class _RobotsBlocked(NoRobots, Blocked):
    pass


class Throttle:
    """Seconds added to the gap between a host's requests. Trouble doubles them, and good answers wear them away."""

    delay = 0.0

    def note(self, status: int | None, gap: float, sent_with: float) -> None:
        """Requests that were sent with the same delay and fail together double it once."""
        if status is None or status == 429 or status >= 500:
            self.delay = max(self.delay, min(max(2 * sent_with, gap, _FIRST_DELAY_SECONDS), max(SLOWEST * gap, 1)))
        else:
            self.delay = self.delay * 0.7 if self.delay > gap / 20 else 0.0


@cache
def throttle(host: str) -> Throttle:
    return Throttle()


class _Request(threading.local):
    """The request that a thread is making, since the base's hooks are not told."""

    host = ""
    gap = 0.0
    delay = 0.0
    home = ""
    is_for_robots = False


class SiteClient(Client):
    accept = "*/*"
    options: DocumentsOptions

    def __init__(self, base_url: str, options: DocumentsOptions, context: Context, hosts: Iterable[str] = ()) -> None:
        super().__init__(base_url, options, context)
        self._hosts = {_site(each) for each in (base_url, *hosts, *options.hosts)}
        self._robots: dict[str, Protego | SourceError] = {}
        self._robots_lock = threading.Lock()
        self._request = _Request()

    def document(self, url: str, unless: Validators) -> Reply:
        return self._of_a_rule(url, lambda: self.get(url, unless=unless))

    def beginning(self, url: str) -> Reply:
        """Unlike HEAD, this works on every server and shows a bot check for what it is."""
        return self._of_a_rule(url, lambda: self.request("GET", url, _PROBE))

    def admit(self, url: str) -> None:
        parts, request = urlsplit(url), self._request
        if _site(url) not in self._hosts and _site(url) != request.home:
            raise SourceError(f"it leads to another host, {parts.netloc}; --set hosts={parts.netloc} allows that")
        gap = 1 / (self.options.max_rate or (LOOPBACK_RATE if _is_loopback(parts.hostname or "") else RATE))
        if not request.is_for_robots:
            robots = self._robots_of(f"{parts.scheme}://{parts.netloc}")
            if not robots.can_fetch(url, _AGENT):
                raise Disallowed("the site's robots.txt disallows it")
            asked = robots.request_rate(_AGENT)
            gap = max(gap, robots.crawl_delay(_AGENT) or 0, asked.seconds / max(asked.requests, 1) if asked else 0)
        request.host, request.gap = parts.netloc, gap

    def rate(self) -> float:
        self._request.delay = throttle(self._request.host).delay
        return 1 / (self._request.gap + self._request.delay)

    def heard(self, status: int | None) -> None:
        throttle(self._request.host).note(status, self._request.gap, self._request.delay)

    def check(self, reply: Reply) -> None:
        if impostors.is_challenge(reply):
            raise Blocked(f"{reply.url} is blocked by a bot check; ask its operator to admit Tidings")
        try:
            super().check(reply)
        except Blocked:
            raise
        except SourceError as error:
            is_final = self._request.is_for_robots and reply.status < 500 and reply.status != 429
            if not (is_final or isinstance(error, NotFound) or reply.status in self.options.not_there):
                raise SourceError(str(error)) from None
            raise NotFound(str(error)) from None
        if reply.status == 204:
            raise NotFound(f"{reply.url} has no content")

    def _of_a_rule(self, url: str, ask: Callable[[], Reply]) -> Reply:
        """A host that a rule names is admitted for that request."""
        self._request.home = _site(url)
        try:
            reply = ask()
        finally:
            self._request.home = ""
        if urlsplit(reply.url).path in ("", "/") and urlsplit(url).path not in ("", "/"):
            raise NotFound(f"{url} redirects to the home page")
        return reply

    def _robots_of(self, origin: str) -> Protego:
        with self._robots_lock:
            if origin not in self._robots:
                self._robots[origin] = self._read_robots(origin)
        if isinstance(robots := self._robots[origin], SourceError):
            raise robots
        return robots

    def _read_robots(self, origin: str) -> Protego | SourceError:
        self._request.is_for_robots = True
        try:
            return Protego.parse(self.get(f"{origin}/robots.txt").body[:ROBOTS_BYTES].decode("utf-8-sig", "replace"))
        except NotFound:
            return Protego.parse("")
        except Blocked as error:
            return _RobotsBlocked(str(error))
        except SourceError as error:
            return NoRobots(str(error))
        finally:
            self._request.is_for_robots = False


def _site(address: str) -> str:
    """A host with its port, with or without www."""
    return urlsplit(address if "//" in address else f"//{address}").netloc.lower().removeprefix("www.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
