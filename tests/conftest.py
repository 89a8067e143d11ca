import json
import os
import socket
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.support.cluster import OpenSearch
from tests.support.command import Tidings
from tests.support.postgres import Postgres
from tests.support.repository import Repository
from tests.support.scripted import Scripted
from tests.support.servers import PEERS, require
from tests.support.site import Site
from tidings import credentials
from tidings.fetching import client, pacing, registry
from tidings.testing import Pipeline

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _without_dns(host, port, family=0, type=0, proto=0, flags=0, *, look_up=socket.getaddrinfo):
    """Retrievers' defaults name real services, which a test must never reach."""
    return look_up(host, port, family, type, proto, flags | (0 if host == "localhost" else socket.AI_NUMERICHOST))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Nothing of the developer's reaches a test: no data folder, git config or proxy."""
    for name in list(os.environ):
        if name.startswith(("TIDINGS_", "GIT_")) or name.lower() in (
            "http_proxy",
            "https_proxy",
            "all_proxy",
            "no_proxy",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TIDINGS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setattr(client, "RETRY_DELAYS", (0.01, 0.01, 0.01))
    monkeypatch.setattr(credentials, "_known", ())
    pacing.host.cache_clear()
    monkeypatch.setattr(socket, "getaddrinfo", _without_dns)


@pytest.fixture
def tidings(tmp_path):
    """The command, on the same data folder as `store`."""
    return Tidings(tmp_path / "data")


@pytest.fixture(scope="session")
def postgres():
    with Postgres.running() as server:
        yield server


def pytest_collection_modifyitems(items):
    """The drills mostly wait, so they go first and other tests run beside them."""
    items.sort(key=lambda item: item.path.name != "test_drills.py")


def pytest_generate_tests(metafunc):
    if "any_store" in metafunc.fixturenames:
        metafunc.parametrize("database", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def database(request, monkeypatch):
    """The URL of the database that `store` and `tidings` use, if it is not the data folder's."""
    if getattr(request, "param", None) != "postgresql":
        yield None
        return
    with request.getfixturevalue("postgres").database() as url:
        monkeypatch.setenv("TIDINGS_DATABASE", url)
        yield url


@pytest.fixture
def store(tmp_path, database):
    with Pipeline(tmp_path / "data", database) as pipeline:
        yield pipeline


@pytest.fixture
def any_store(store):
    """Runs a test on both databases. `store`, `script`, `publish` and `tidings` follow it."""
    return store


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture
def sites():
    """Makes web servers."""
    made = []
    yield lambda **settings: made.append(Site(**settings)) or made[-1]
    for each in made:
        each.close()


@pytest.fixture
def site(sites):
    return sites()


@pytest.fixture
def script(store, monkeypatch):
    """Adds a source whose polls run a function of (backend, checkpoint), or gives such a source a new one."""
    monkeypatch.setitem(registry._BUILT_IN, "scripted", "tests.support.scripted:Scripted")
    monkeypatch.setattr(Scripted, "scripts", {})

    def use(function, name="notes"):
        Scripted.scripts[f"test://{name}"] = function
        return store.add(f"test://{name}", "scripted", name)

    return use


@pytest.fixture
def publish(store, script):
    """Stores events, each as an item of its own. One with the `key` of an earlier one is an edit of it."""

    def run(source, *events):
        script(lambda backend, _: (backend.thing(event.key or event.title, event) for event in events), source)
        return store.sync()

    return run


@pytest.fixture
def perceval(tmp_path):
    """Runs the real Perceval, and gives its items."""
    program = require(PEERS / "perceval" / "bin" / "perceval", "Perceval", "peers")

    def run(*arguments):
        command = [program, *map(str, arguments), "--json-line"]
        done = subprocess.run(command, env=os.environ | {"HOME": str(tmp_path)}, capture_output=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture(scope="session")
def opensearch():
    with OpenSearch.running() as server:
        yield server
