"""On Python 3.15, release e0c1384 stores documents but derives no events. A plain `sync` of the present code does."""

import time

import pytest

from tests.releases.catalog import Release
from tests.releases.comparison import assert_preserved
from tests.releases.installation import Installation
from tests.releases.scenario import add_documents_source
from tests.releases.services import MINUTES_PATH, MINUTES_VERSIONS, REPORT, REPORT_PATH
from tests.support.documents import Publisher

AFFECTED_RELEASE = Release("e0c1384", "3.15")
EXPECTED_EVENTS = [
    {"time": "2025-03-04T00:00:00Z", "title": "Minutes", "content": "The session opened.\nMotion 12 was tabled."},
    {"time": "2025-03-05T00:00:00Z", "title": "2025-03-05.pdf", "content": "Parking report"},
]


@pytest.fixture
def publisher(site):
    publisher = Publisher(site)
    publisher.files |= {MINUTES_PATH: MINUTES_VERSIONS[0], REPORT_PATH: REPORT}
    return publisher


@pytest.fixture
def released(tmp_path):
    return Installation(tmp_path / "data", python=AFFECTED_RELEASE.require_python())


@pytest.fixture
def upgraded(released):
    return Installation(released.data)


def write_affected_store(released, publisher, **options):
    """Return the stored items."""
    add_documents_source(released, publisher, **options)
    released("sync")
    items = released.lines("items", "--all-versions")
    assert (len(items), released.get_statuses()["documents"]["set_aside"], released.events()) == (2, 2, [])
    return items


def assert_events_recovered(upgraded, items):
    common_fields = {"type": "DOCUMENT_PUBLISHED", "source": "documents", "withdrawn": False}
    assert_preserved([event | common_fields for event in EXPECTED_EVENTS], upgraded.events())
    assert_preserved(items, upgraded.lines("items", "--all-versions"))


def test_sync_derives_the_missing_events(released, upgraded, publisher):
    items = write_affected_store(released, publisher)
    upgraded("sync")
    assert_events_recovered(upgraded, items)
    assert upgraded.get_statuses()["documents"]["set_aside"] == 0

    events = upgraded.events()
    upgraded("sync")
    assert upgraded.events() == events


def test_sync_derives_the_missing_events_while_the_site_is_down(released, upgraded, publisher):
    # A poll with no document due sends no request and cannot fail, so make the documents due after one second.
    items = write_affected_store(released, publisher, recent_every="1s", older_every="1s", oldest_every="1s")
    time.sleep(1)
    publisher.site.routes["*"] = (503, {}, "Service Unavailable")
    upgraded("sync", status=1)
    assert_events_recovered(upgraded, items)


def test_sync_derives_the_missing_events_after_a_released_full_sync(released, upgraded, publisher):
    items = write_affected_store(released, publisher)
    released("sync", "--full")
    # The full pass clears the set-aside records, so they no longer identify the items that have no events.
    assert (released.get_statuses()["documents"]["set_aside"], released.events()) == (0, [])
    upgraded("sync")
    assert_events_recovered(upgraded, items)
    assert upgraded.get_statuses()["documents"]["set_aside"] == 0
