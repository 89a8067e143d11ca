"""The work of a request, counted in SQLite's steps, must not grow with the log."""

from itertools import count
from urllib.parse import parse_qsl

from tests.web.support import ANA, BEN, event
from tidings.model import Artifact
from tidings.store import events, hits, selection
from tidings.web.page import PATHS, _page
from tidings.web.view import Asked

FILTERS = "", "source=shop", "person=ana", "person=ben&type=RARE", "until=2020-01-01", "q=often", "q=seldom"
VIEWS = [*(f"/?{each}" for each in FILTERS), "/?artifact=cart.py", "/me?person=ana", "/person?id=ana", "/manage"]


def steps_of(db, work, *arguments):
    taken = count()
    db.connection.driver_connection.set_progress_handler(lambda: next(taken) < 0, 10)
    work(db, *arguments)
    db.connection.driver_connection.set_progress_handler(None, 0)
    return next(taken)


def costs(store):
    found = {}
    with store.reading() as db:
        for path, _, query in (each.partition("?") for each in VIEWS):
            found[path, query] = steps_of(db, _page, PATHS[path].name, Asked(tuple(parse_qsl(query))), True)
        for query in FILTERS:
            found["/events", query] = steps_of(db, events.following, Asked(tuple(parse_qsl(query))).filter(), 0, 20)
    return found


def test_five_times_the_events_cost_a_request_no_more(shop, store, monkeypatch):
    monkeypatch.setattr(selection, "FEW", 100)
    monkeypatch.setattr(hits, "_BLOCK", 16)
    cart = (Artifact("shop", "file", "cart.py"),)

    def write(numbers):
        shop.poll(*(event(f"often {n}", 1.7e9 + n, author=(ANA, BEN)[n % 2], artifacts=cart) for n in numbers))

    shop.poll(event("seldom", 0, type="RARE", author=BEN))
    write(range(700))
    before = costs(store)
    write(range(700, 3500))
    # A search costs a little for each segment of its index, of which there are never many.
    most = {key: (2 if "q=" in key[1] else 1.2) * cost + 10 for key, cost in before.items()}
    assert {key: (before[key], cost) for key, cost in costs(store).items() if cost > most[key]} == {}
