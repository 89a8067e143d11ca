"""A real server in a thread, and a source whose polls a test acts out."""

import http.client
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import msgspec
import urllib3
from playwright.sync_api import expect

from tidings.jobs.batch import Batch
from tidings.model import Counts, Event, Identity, Item, Outcome, Source, Withdrawal
from tidings.store import leases, sources, tokens
from tidings.web.server import Server, listen

PATIENCE = 20  # seconds; only a failing test waits this long
ANA = Identity("git", "Ana Example", "ana@example.org")
BEN = Identity("git", "Ben Example", "ben@example.org")


def event(title, time="2024-01-02T10:00:00Z", **fields):
    """An event whose key is its title, unless it is given one."""
    seconds = datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time
    return Event(**{"type": "GIT_COMMIT", "author": ANA, "key": title} | fields, title=title, time=seconds)


def titles(page):
    return page.locator(".event .title")


def visit(page, path="/"):
    page.goto(path)
    expect(page.get_by_role("status")).to_have_text("Live")


class RunningServer:
    def __init__(self, store, *, loopback=True):
        self.store, self.loopback, self.port = store, loopback, 0

    def start(self):
        sock = listen("127.0.0.1", self.port)
        self.port = sock.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = Server(self.store, loopback=self.loopback)
        self._thread = threading.Thread(target=self._server.run, args=([sock],), daemon=True)
        self._thread.start()
        return self

    def stop(self):
        self._server.should_exit = True
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()

    def request(self, path, headers=None, method="GET", body=None):
        with urllib3.HTTPConnectionPool("127.0.0.1", self.port, timeout=PATIENCE, retries=False) as pool:
            return pool.urlopen(method, path, body, headers, redirect=False)

    def json(self, path, headers=None):
        reply = self.request(path, headers)
        assert reply.status == 200, reply.data
        return reply.json()

    def titles(self, query=""):
        return [each["title"] for each in self.json(f"/events?format=json&{query}")["events"]]

    @contextmanager
    def begin(self, path, headers=None):
        """A request that is sent, and whose reply is left for the test to wait for."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request("GET", path, headers=headers or {})
        try:
            yield connection
        finally:
            connection.close()

    def await_waiter(self):
        """Return once some request waits for news."""
        deadline = time.monotonic() + PATIENCE
        while not self._server._watcher._waiting:
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def token(self, name="test", role="read"):
        with self.store.writing() as db:
            return tokens.create(db, name, role)

    def revoke(self, name="test"):
        with self.store.writing() as db:
            tokens.revoke(db, name)


def messages(stream):
    """The server-sent events of a reply, as ids and decoded data."""
    fields = {}
    for line in stream:
        name, _, value = line.rstrip(b"\n").partition(b": ")
        if name:
            fields[name] = value
        elif line == b"\n" and fields:
            assert fields.keys() == {b"id", b"data"}
            yield int(fields.pop(b"id")), msgspec.json.decode(fields.pop(b"data"))


class ActedSource:
    """Each event is an item of its own under the event's key, so the same key again is an edit."""

    keeps_earlier_events = False

    def __init__(self, store, name, project=None):
        self.store, self.name = store, name
        with store.writing() as db:
            sources.save(db, Source(name=name, type="git", url=f"/{name}", project=project), "", {})

    def stable(self, item):
        return item.data

    def events(self, item, previous):
        return [msgspec.convert(item.data, Event)]

    def begin(self, counts=None):
        with self.store.writing() as db:
            lease = leases.claim(db, self.name, "test")
        return Batch(self.store, lease, self, None, counts or Counts(), None)

    def poll(self, *steps, status="finished", message=None):
        batch = self.begin()
        for step in steps:
            batch.add(_item(step) if isinstance(step, Event) else step)
        batch.commit((Outcome(status, Counts(), message), 300))

    def withdraw(self, key):
        self.poll(Withdrawal("event", key))


def _item(event):
    return Item({"uuid": event.key, "category": "event", "data": msgspec.to_builtins(event)}, event.key, {})
