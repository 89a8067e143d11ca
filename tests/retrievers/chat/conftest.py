import time

import pytest

from tidings.fetching import Context
from tidings.jobs import run


@pytest.fixture
def join(site, store):
    """Starts a stand-in, and adds its channel as users paste it."""

    def start(service, **settings):
        room = service(site)
        # A real service's address gets its type, so that recognition can never ask that host.
        store.add(room.url, None if room.url.startswith(site.url) else room.type, **room.settings | settings)
        site.requests.clear()
        return room

    return start


@pytest.fixture
def later(monkeypatch):
    """Has the following polls begin this many seconds from now."""
    return lambda seconds: monkeypatch.setattr(
        run, "Context", lambda **given: Context(**given, now=time.time() + seconds)
    )
