"""Posting the events to a URL, signed, in order and at least once."""

import hmac
import time

import urllib3

from tidings import __version__
from tidings.credentials import conceal, split_credentials
from tidings.errors import TidingsError, UsageError
from tidings.model import Filter, Json
from tidings.outputs.writing import Writer
from tidings.store import Store, events, following, merges
from tidings.store.encoding import digest
from tidings.text import to_json

EVENTS_AT_ONCE = 100
TIMEOUT_SECONDS = 15


class Webhook(Writer):
    def __init__(self, url: str, secret: str | None, store: Store, holder: str) -> None:
        try:
            address = urllib3.util.parse_url(url)
        except ValueError:
            address = urllib3.util.Url()
        if address.scheme not in ("http", "https") or not address.host:
            raise UsageError("--webhook takes an http or https address")
        if not secret:
            raise UsageError(
                "--webhook needs a secret to sign with: TIDINGS_WEBHOOK_SECRET, or webhook_secret in the config"
            )
        conceal([secret])
        bare, credentials = split_credentials(url)
        # Chat services put their secret in the path, so only the host is ever named.
        super().__init__(f"webhook {address.netloc} {digest(bare).hex()[:6]}", store, holder)
        self._url, self._secret = url, secret.encode()
        self._headers = urllib3.make_headers(
            user_agent=f"Tidings/{__version__}",
            basic_auth=address.auth and f"{credentials.get('username', '')}:{credentials.get('password', '')}",
        )
        self._pool = urllib3.PoolManager(timeout=TIMEOUT_SECONDS, retries=False)

    def deliver(self) -> bool:
        with self.store.reading() as db:
            heads, at = following.heads(db), following.positions(db, self.name)
            page = events.following(db, Filter(), at.get("events", 0), EVENTS_AT_ONCE)
            moved, reached = merges.following(db, at.get("people", heads["people"]), heads["people"], EVENTS_AT_ONCE)
        if page.events or moved:
            self._post({"events": page.events, "people": moved, "next": page.next})
        if (positions := {"events": page.next, "people": reached}) == at:
            return False
        with self.store.writing() as db:
            following.advance(db, self.name, positions)
        return True

    def _post(self, message: Json) -> None:
        body, sent = to_json(message), str(int(time.time()))
        signature = hmac.new(self._secret, f"{sent}.".encode() + body, "sha256").hexdigest()
        signed = {"Content-Type": "application/json", "Tidings-Time": sent, "Tidings-Signature": f"sha256={signature}"}
        try:
            reply = self._pool.request("POST", self._url, body, headers=self._headers | signed, preload_content=False)
        except urllib3.exceptions.HTTPError as error:
            raise TidingsError(f"it cannot be reached ({type(error).__name__}); trying again") from None
        reply.close()
        if not 200 <= reply.status < 300:
            raise TidingsError(f"it answered {reply.status}; trying again")
