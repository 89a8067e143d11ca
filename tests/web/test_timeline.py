import random
import re

import pytest

from tests.web.support import ANA, BEN, event
from tidings.model import Filter, Withdrawal
from tidings.store import events
from tidings.store.selection import Selection
from tidings.web import timeline


def positions(rows):
    return [int(position) for position in re.findall(r'data-position="(\d+)"', rows)]


@pytest.mark.parametrize("wanted", [Filter(), Filter(person=["ben"]), Filter(q="red", since=3, until=25)])
def test_a_page_that_applies_each_reply_shows_exactly_the_newest_events(store, shop, wanted, monkeypatch):
    monkeypatch.setattr(timeline, "SCREENFUL", 4)
    chance = random.Random(1)

    def step():
        key = str(chance.randrange(60))
        if chance.random() < 0.2:
            return Withdrawal("event", key)
        return event(
            chance.choice(["red", "blue"]), chance.randrange(60) / 2, key=key, author=chance.choice([ANA, BEN])
        )

    shown, head, oldest = [], 0, None
    for _ in range(40):
        shop.poll(*(step() for _ in range(chance.choice([1, 2, 15]))))
        with store.reading() as db:
            if oldest and chance.random() < 0.6:
                older = timeline.stretch(db, Selection.of(db, wanted), head, oldest)
                shown, oldest = shown + positions(older.rows), older.oldest
            reply = timeline.changes(db, Selection.of(db, wanted), head, len(shown), oldest)
            truth = [each.position for each in events.chronological(db, wanted)][::-1]
        if isinstance(reply, timeline.Stretch):
            shown, oldest = positions(reply.rows), reply.oldest
        else:
            assert set(reply.order) <= {*shown, *positions(reply.rows)}
            shown = reply.order
        head = reply.head
        assert shown == (truth[: len(shown)] if oldest else truth)
