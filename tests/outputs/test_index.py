"""The index writer, on a real OpenSearch."""

import json
import os
import ssl
import subprocess
import threading

import pytest

from tests.support.scripted import Scripted, happening
from tidings import people
from tidings.errors import TidingsError, UsageError
from tidings.jobs.sources import add_source, remove_source
from tidings.model import Identity, Withdrawal
from tidings.outputs.index import KINDS, IndexWriter, SearchEngine, read_overrides, reindex, writer
from tidings.store import following
from tidings.testing import Pipeline

ANA, BO = Identity("git", "Ana One", "ana@example.org"), Identity("git", "Bo Two", "bo@example.org")
COUNTED = {"items": {"mappings": {"properties": {"data": {"dynamic": False, "properties": {"n": {"type": "long"}}}}}}}


class Index:
    def __init__(self, server, store):
        self.server, self.store, self.name = server, store, server.new_name()
        self.url = f"{server.url}/{self.name}"

    def engine(self, overrides=None):
        return SearchEngine(self.url, overrides or {}, None, None)

    def write(self, overrides=None):
        for kind in KINDS:
            IndexWriter(self.engine(overrides), kind, self.store, "me").main_func()

    def events(self, query=None):
        return {event["title"]: event for event in self.server.documents(f"{self.name}-events", query)}

    def items(self, query=None):
        return self.server.documents(self.name, query)


@pytest.fixture
def index(opensearch, store):
    return Index(opensearch, store)


def things(**numbers):
    return lambda backend, _: (backend.thing(key, happening(key), n=n) for key, n in numbers.items())


def test_it_follows_additions_edits_withdrawals_merges_and_purges(any_store, index, publish, script):
    publish("other", happening("kept"))
    publish("notes", happening("a", author=ANA, content="Loader fixed"), happening("b", author=BO), happening("c"))
    index.write()
    assert list(index.events({"match": {"content": "loader"}})) == ["a"]
    assert sorted(item["uuid"] for item in index.items()) == sorted(item["uuid"] for item in any_store.items())
    script(lambda backend, _: [backend.thing("a", happening("a2", author=ANA)), Withdrawal("thing", "c")])
    any_store.sync()
    index.write()
    people.merge(any_store, "ana", "bo")
    index.write()
    assert index.events().keys() == {"kept", "a2", "b"}
    assert index.events({"term": {"author.username": "ana"}}).keys() == {"a2", "b"}
    assert len(index.items({"term": {"source": "notes"}})) == 3
    add_source(any_store, "test://notes", project="shop")
    index.write()
    assert index.events({"term": {"project": "shop"}}).keys() == {"a2", "b"}
    remove_source(any_store, "notes", purge=True)
    index.write()
    assert (list(index.events()), [item["source"] for item in index.items()]) == (["kept"], ["other"])


def test_each_version_of_a_document_is_indexed_with_its_own_fields(index, store, script, monkeypatch):
    monkeypatch.setattr(Scripted, "categories", ("document",))
    for text in "first wording", "second wording":
        script(lambda backend, _, text=text: [backend.thing("d", content=text, rapporteur="Ana")])
        store.sync()
        index.write()
    found = index.items({"match": {"rapporteur": "ana"}})
    assert sorted((each["content"], each["latest"]) for each in found) == [
        ("first wording", False),
        ("second wording", True),
    ]


def test_a_refused_document_is_counted_and_costs_no_other(index, store, script, tidings):
    script(things(a=1, b="many", c=os.urandom(6 << 20).hex(), d=4))
    store.sync()
    index.write(COUNTED)
    assert sorted(item["data"]["id"] for item in index.items({"range": {"data.n": {"gte": 1}}})) == ["a", "d"]
    assert "turned down 2 documents" in tidings("doctor", "--es-index", index.url, status=1).stdout
    script(things(b=2, c=3))
    store.sync()
    index.write()
    with store.reading() as db:
        assert (len(index.items()), following.refusals(db)) == (4, {})


def test_an_index_that_takes_no_writes_is_waited_for(index, store, script):
    index.write()
    index.server.ask("PUT", f"/{index.name}/_settings", {"index.blocks.write": True})
    script(things(a=1))
    store.sync()
    with pytest.raises(TidingsError, match="for now"):
        index.write()
    index.server.ask("PUT", f"/{index.name}/_settings", {"index.blocks.write": False})
    index.write()
    assert len(index.items()) == 1


def test_a_lost_index_is_filled_again(index, publish):
    publish("notes", happening("a"))
    running = IndexWriter(index.engine(), "events", index.store, "me")
    running.main_func()
    index.server.ask("DELETE", f"/{index.name}-events-000001")
    publish("notes", happening("b"))
    for _ in range(2):  # the first turn may be the one that finds it gone
        try:
            running.main_func()
        except TidingsError:
            continue
    assert index.events().keys() == {"a", "b"}


def test_reindex_applies_a_mapping_with_no_gap_for_readers(index, store, script, tidings, tmp_path):
    script(things(**{f"k{n}": n for n in range(2 * writer.AT_ONCE + 1)}))
    store.sync()
    index.write()
    assert index.items({"term": {"data.n": 7}}) == []
    (tmp_path / "mapping.json").write_bytes(b"\xef\xbb\xbf" + json.dumps(COUNTED["items"]).encode())
    counts, done = set(), threading.Event()

    def read():
        while not done.wait(0.02):
            counts.add(index.server.ask("GET", f"/{index.name}/_count").json().get("count"))

    (reader := threading.Thread(target=read)).start()
    try:
        tidings("reindex", tmp_path / "mapping.json", "--es-index", index.url)
    finally:
        done.set()
        reader.join()
    assert (counts, len(index.items({"term": {"data.n": 7}}))) == ({2 * writer.AT_ONCE + 1}, 1)
    script(things(late=7))
    store.sync()
    index.write()
    assert len(index.items({"term": {"data.n": 7}})) == 2
    assert sorted(index.server.ask("GET", f"/{index.name}-*/_alias").json()) == [
        f"{index.name}-{kind}-000002" for kind in sorted(KINDS)
    ]


def test_a_bad_mapping_leaves_the_index_as_it_is(index, publish, tmp_path):
    publish("notes", happening("a"))
    index.write()
    with pytest.raises(TidingsError, match="nonsense"):
        reindex(index.store, index.engine({"events": {"mappings": {"properties": {"x": {"type": "nonsense"}}}}}), "me")
    with pytest.raises(TidingsError, match="stays"):
        reindex(index.store, index.engine({"events": {"mappings": {"properties": {"title": {"type": "long"}}}}}), "me")
    with index.store.reading() as db:
        assert len(following.lags(db)) == len(KINDS)
    assert (list(index.events()), len(index.server.ask("GET", f"/{index.name}-*/_alias").json())) == (["a"], 2)
    for text in "{", "[]", '{"mappings": []}':
        (tmp_path / "mapping.json").write_text(text)
        with pytest.raises(UsageError, match=r"mapping\.json"):
            read_overrides(tmp_path / "mapping.json")


def test_it_writes_to_nobody_elses_index(index, opensearch, tmp_path):
    index.write()
    with Pipeline(tmp_path / "another") as another, pytest.raises(TidingsError, match="not written from this store"):
        IndexWriter(index.engine(), "items", another, "me").main_func()
    opensearch.ask("PUT", "/arthur")
    with pytest.raises(TidingsError, match="not Tidings'"):
        SearchEngine(f"{opensearch.url}/arthur", {}, None, None).current("items")


def test_it_checks_certificates_and_signs_in(opensearch, sites, tmp_path):
    """This build of OpenSearch has no security plug-in, so a proxy in front of it speaks TLS."""
    pem, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 1"
    command = [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem, key)
    proxy = sites(tls=tls)

    def forward(request):
        if request.headers["Authorization"] not in ("Basic aW5lczpwQHNzLXcwcmQ=", "ApiKey k3y"):
            return 401, {}, "Unauthorized"
        reply = opensearch.ask("GET", request.target.removeprefix("/search"))
        return reply.status, {}, reply.json()

    proxy.routes["*"] = forward
    url = f"{proxy.url}/search/unmade"
    with pytest.raises(TidingsError, match="CERTIFICATE_VERIFY_FAILED"):
        SearchEngine(url, {}, None, "k3y").current("items")
    with pytest.raises(TidingsError, match="check the credentials"):
        SearchEngine(url, {}, str(pem), None).current("items")
    assert SearchEngine(url, {}, str(pem), "k3y").current("items") is None
    assert SearchEngine(url.replace("//", "//ines:p%40ss-w0rd@"), {}, str(pem), None).current("items") is None
