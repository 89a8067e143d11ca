from datetime import UTC, datetime
from functools import partial
from textwrap import dedent

import pytest

from tests.support.documents import Publisher
from tests.support.servers import shared_data
from tidings.fetching import Context
from tidings.jobs import run
from tidings.retrievers.documents import client, rules
from tidings.store.set_aside import list_records


@pytest.fixture(autouse=True)
def forgotten(monkeypatch):
    """No rule and no slowed-down host outlives its test."""
    monkeypatch.setattr(client, "LOOPBACK_RATE", 5000)
    for name, fresh in ("_imported", rules._Shelf()), ("_templates", rules._Shelf()), ("_shared_files", {}):
        monkeypatch.setattr(rules, name, fresh)
    client.throttle.cache_clear()


@pytest.fixture
def publisher(site):
    return Publisher(site, "/doceo/document/")


@pytest.fixture
def clock(monkeypatch):
    """Sets the time at which polls believe they run."""

    def set_to(moment):
        moment = datetime.fromisoformat(moment).replace(tzinfo=UTC) if isinstance(moment, str) else moment
        monkeypatch.setattr(run, "Context", partial(Context, now=moment.timestamp()))

    return set_to


@pytest.fixture
def follow(store, publisher):
    """Adds the publisher as a source."""

    def add(rules, first, last=None, **settings):
        dates = {"from_date": first} | ({"to_date": last} if last else {})
        return store.add(publisher.url, "documents", "site", rules=rules, **dates, **settings)

    return add


@pytest.fixture
def set_aside(store):
    def reasons():
        with store.reading() as db:
            return {each.where.rpartition("/")[2].split(" (")[0]: each.reason for each in list_records(db, "site")}

    return reasons


@pytest.fixture
def rule_file(tmp_path):
    """Writes a file with one rule, `bulletin`, whose class ends with the given code."""

    def write(code="", name="rules.py"):
        head = """
            from tidings import Rule, rule_registry

            @rule_registry
            class Bulletin(Rule):
                name, language, format = "bulletin", "en", ".html"

                @classmethod
                def url(cls, date):
                    return f"{date}.html"

            """
        path = tmp_path / name
        path.write_text(dedent(head) + "".join(f"    {line}\n" for line in dedent(code).splitlines()))
        return path

    return write


@pytest.fixture
def sample():
    return lambda name: shared_data(f"europarl/{name}").read_bytes()
