"""The config, extensions' workers, alarms, backups and the doctor."""

import os
import re
import signal
import threading
from pathlib import Path

import pytest
from sqlalchemy import func, select, update

from tests.support.command import eventually
from tests.support.feeds import LiveFeed
from tests.support.scripted import happening
from tidings.jobs import alarms
from tidings.jobs.sources import remove_source
from tidings.model import Filter, Found, Identity, Seen, Withdrawal
from tidings.store import leases, sources, tables
from tidings.testing import Pipeline

DOCS = Path(__file__).parent.parent.parent / "docs"

STUBBORN = """
import os, subprocess, time
from pathlib import Path
from tidings.workers import ProcWorker, QueueProcWorker

class Copier(QueueProcWorker):
    def setup(self):
        self.folder = Path(self.config["folder"])
        (self.folder / "copier.pid").write_text(str(os.getpid()))
    def main_func(self, item):
        if not (self.folder / "crashed").exists() and item["data"]["id"] == "b":
            (self.folder / "crashed").touch()
            os._exit(3)
        with (self.folder / "copied").open("a") as file:
            file.write(item["data"]["id"])
    def teardown(self):
        (self.folder / "released").touch()

class Stubborn(ProcWorker):
    def main_func(self):
        child = subprocess.Popen(["sleep", "600"])
        Path(self.config["folder"], "stubborn.pid").write_text(str(child.pid))
        time.sleep(600)
"""


def configure(tidings, text):
    tidings.data.mkdir(exist_ok=True)
    (tidings.data / "tidings.toml").write_text(text)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_the_config_gives_sources_with_secrets_from_elsewhere(tidings, store, site, repo):
    feed = LiveFeed(site)
    feed.grow(1)
    repo.commit("first")
    configure(
        tidings,
        f'\ufeff[[source]]\r\nURL = "{feed.url}"\nname = "news"\nevery = "1h"\ntoken = "file:token.txt"\n'
        '[[sources]]\nurl = "../project"\nmax-retries = 2\noptions = { branches = ["main"] }\n',
    )
    (tidings.data / "token.txt").write_text("t0ken-in-a-file\n")
    for _ in range(2):
        tidings("sync", cwd="/")
    assert (len(store.events()), site.requests[-1].headers["Authorization"]) == (2, "Bearer t0ken-in-a-file")
    news, project = (each["source"] for each in tidings.lines("sources", "--format", "jsonl"))
    assert (news["every"], project["schedule"], project["options"]["branches"]) == (3600, {"max_retries": 2}, ["main"])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[[source]]\nname = 'x'", "url"),
        ("[[source]]\nurl = 'http://127.0.0.1:9'\ntype = 'rss'\ntokn = 'x'", "did you mean token"),
        ("es-indx = 'x'", "did you mean es_index"),
        ("[[worker]]\nname = 'x'", "run ="),
    ],
)
def test_a_mistake_in_the_config_is_named(tidings, text, named):
    configure(tidings, text)
    assert named in tidings.fails("up", "--port", "0", status=2)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_users_worker_is_restarted_misses_no_item_and_ends_with_the_server(tidings, store, publish, tmp_path, stop):
    publish("notes", *map(happening, "abc"))
    remove_source(store, "notes")
    table = f'[[worker]]\nname = "{{0}}"\nrun = "mine.py:{{0}}"\nstop_wait = {{1}}\nconfig.folder = "{tmp_path}"\n'
    configure(tidings, table.format("Copier", 30) + table.format("Stubborn", 0.5))
    (tidings.data / "mine.py").write_text(STUBBORN)
    copied, stubborn = tmp_path / "copied", tmp_path / "stubborn.pid"
    with tidings.up() as server:
        eventually(lambda: copied.exists() and copied.read_text().endswith("abc"), 90)
        eventually(lambda: stubborn.exists() and stubborn.read_text(), 90)
        server.process.send_signal(stop)
    eventually(lambda: not any(is_alive(path.read_text()) for path in tmp_path.glob("*.pid")))
    assert (tmp_path / "released").exists()
    with store.reading() as db:
        assert db.scalar(select(tables.cursors.c.position).where(tables.cursors.c.follower == "worker Copier")) == 3


def test_the_example_worker_feeds_new_addresses_in(tidings, store, site):
    page = (DOCS / "workers.md").read_text()
    code, config = (re.search(rf"```{language}.*?\n(.*?)```", page, re.DOTALL)[1] for language in ("python", "toml"))
    feed = LiveFeed(site)
    feed.grow(2)
    site.routes["/blogs.txt"] = f"{feed.url}\n"
    configure(tidings, config.replace("https://example.org", site.url))
    (tidings.data / "blogroll.py").write_text(code)
    with tidings.up():
        eventually(lambda: len(store.events(Filter(project=["planet"]))) == 2, 90)


def test_an_overdue_source_is_announced_once_and_so_is_its_recovery(any_store, script, monkeypatch):
    script(lambda *_: [])
    with any_store.writing() as db:
        db.execute(update(tables.sources).values(due_at=tables.sources.c.due_at - 1000))
    watcher = alarms.Alarms(any_store)
    watcher.main_func()
    assert any_store.events() == []  # the server has only just started
    monkeypatch.setattr(alarms, "OVERDUE_SECONDS", 0)
    for step in watcher.main_func, watcher.main_func, any_store.sync, watcher.main_func, watcher.main_func:
        step()
    assert [event.type for event in any_store.events()] == ["SOURCE_OVERDUE", "SOURCE_RECOVERED"]
    remove_source(any_store, "notes", purge=True)
    assert any_store.events() == []


def test_a_source_that_keeps_killing_its_process_is_failing(any_store, script):
    script(lambda *_: [])
    with any_store.writing() as db:
        while leases.claim(db, "notes", "doomed", due_only=True):
            leases.release(db, "doomed", died=True)
        (status,) = sources.statuses(db)
    assert (status.health, "keep dying" in status.message) == ("failing", True)
    assert any_store.poll().status == "finished"


def test_a_full_pass_comes_by_itself_and_finds_what_is_gone(any_store, script, monkeypatch):
    def listing(*keys):
        def poll(backend, _):
            yield from (
                backend.thing(key, happening(key)) if key.islower() else Seen("thing", key.lower()) for key in keys
            )
            yield from (Withdrawal("thing", item.key) for item in backend.vanished())

        script(poll)
        any_store.sync()
        return sorted(event.title for event in any_store.events())

    assert listing("a", "b", "c") == listing() == ["a", "b", "c"]
    monkeypatch.setattr("tests.support.scripted.Scripted.full_every", "1h")
    with any_store.writing() as db:
        db.execute(update(tables.sources).values(last_full_pass=tables.sources.c.last_full_pass - 4000))
    assert listing("a", "B") == listing() == ["a", "b"]


def test_a_found_source_is_added_once_and_never_from_a_local_path(any_store, script):
    found = [
        Found("rss", "http://127.0.0.1:9/a", "a"),
        Found("rss", "http://127.0.0.1:9/b", "b"),
        Found("git", "/etc", "c"),
    ]
    script(lambda *_: found)
    any_store.sync()
    remove_source(any_store, "b")
    any_store.sync()
    with any_store.reading() as db:
        assert [source.name for source in sources.all_sources(db)] == ["a", "notes"]


def everything(store):
    with store.reading() as db:
        counts = {
            table.name: db.scalar(select(func.count()).select_from(table)) for table in tables.metadata.sorted_tables
        }
    return counts, store.events(), store.items(all_versions=True), store.events(Filter(q="café"))


def test_a_backup_taken_during_writes_is_whole(any_store, publish, tidings, tmp_path):
    publish("notes", happening("Cafe", author=Identity("git", "Ana", "ana@example.org")))
    done = threading.Event()

    def keep_writing():
        while not done.wait(0.05):
            publish("notes", happening(os.urandom(4).hex()))

    (writer := threading.Thread(target=keep_writing)).start()
    try:
        tidings("backup", tmp_path / "backup")
    finally:
        done.set()
        writer.join()
    with Pipeline(tmp_path / "backup") as copy:
        _, events, items, found = everything(copy)
        assert (len(events), copy.head(), len(found)) == (len(items), len(items), 1)
    assert "overwrites nothing" in tidings.fails("backup", tmp_path / "backup", status=2)


def test_a_store_moves_into_postgresql_and_goes_on(store, tidings, postgres, site, repo):
    feed = LiveFeed(site)
    feed.grow(2)
    repo.commit("Café")
    store.sync(store.add(repo))
    store.sync(store.add(feed.url, "rss", "news", token="t0ken-to-keep"))
    with postgres.database() as url:
        with tidings.up():
            assert "stop it" in tidings.fails("move", url)
        tidings("move", url)
        with Pipeline(store.folder, url) as moved:
            assert everything(moved) == everything(store)
            feed.grow(1)
            assert (moved.sync("news").events, site.requests[-1].headers["Authorization"]) == (
                1,
                "Bearer t0ken-to-keep",
            )
            assert moved.sync(moved.add(feed.url, "rss", "another")).events == 3
        assert "already holds" in tidings.fails("move", url, status=2)


def test_the_doctor_says_what_is_wrong(any_store, tidings, site):
    any_store.add(LiveFeed(site).url, "rss", "news", token="env:NEWS_TOKEN")
    assert "FAIL" not in tidings("doctor", env={"NEWS_TOKEN": "x"}).stdout
    assert "FAIL  source news: the environment variable NEWS_TOKEN is not set" in tidings("doctor", status=1).stdout
