import json
import os
import pty
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.command import eventually
from tests.support.feeds import LiveFeed, entry, rss
from tests.support.scripted import happening
from tidings.model import Identity


def listed(tidings):
    return {status["source"]["name"]: status["source"] for status in tidings.lines("sources", "--format", "jsonl")}


def test_from_adding_to_reading_to_purging(tidings, repo, tmp_path):
    repo.commit("First", {"a.txt": "a"})
    tidings("add", ".", "--project", "core", "--every", "1h", cwd=repo.path)
    assert "1 event stored" in tidings("sync").stderr
    assert "nothing new" in tidings("sync", "project", "--full").stderr
    assert tidings("events").stdout.split() == ["2024-01-01T11:00:00Z", "project", "GIT_COMMIT", "ines", "First"]
    (event,) = tidings.events("--project", "core", "--until", "2024-01-01", "-q", "first")
    (item,) = tidings.lines("items")
    assert (event["item"], item["origin"]) == (item["uuid"], str(repo))
    assert tidings("sources").stdout.splitlines()[1].split()[:5] == ["project", "git", "core", "1h", "1"]
    assert not tidings("--data", tmp_path / "other", "items").stdout

    tidings("remove", "project")
    assert (listed(tidings), len(tidings.events())) == ({}, 1)
    tidings("add", repo)
    assert "nothing new" in tidings("sync").stderr
    tidings("remove", "project", "--purge")
    assert tidings.events() == tidings.lines("items") == []


def test_one_failing_source_fails_the_sync_and_not_the_others(tidings, repo, site):
    repo.commit("First")
    tidings("add", repo)
    tidings("add", f"{site.url}/gone.rss")
    assert "gone: failed:" in tidings("sync", status=1).stderr
    assert len(tidings.events()) == 1
    assert "404 Not Found" in tidings("sources").stdout


def test_many_sources_at_once_and_one_bad_address_costs_no_other(tidings, site):
    site.routes["*"] = rss(entry("a"))
    site.routes["/gone.rss"] = 404, {}, ""
    urls = [f"{site.url}/{name}.rss" for name in ("gone", *"abcdefghij")]
    assert "missing is left out" in tidings("add", "missing", *urls, status=1).stderr
    assert tidings("sync", status=1).stderr.endswith("1 of 11 sources failed: gone\n")
    tidings("remove", *"bcdefghij", "gone")
    assert list(listed(tidings)) == ["a"]


def test_an_address_that_may_be_private_gets_advice(tidings, site):
    assert "--set token=" in tidings.fails("add", f"{site.url}/team/private")


def test_a_slip_in_a_filter_is_pointed_out(tidings, repo, store):
    assert "tidings sync" in tidings("events").stderr
    repo.commit("First")
    store.add(str(repo))
    store.sync()
    assert "did you mean GIT_COMMIT?" in tidings("events", "--type", "commit").stderr
    assert "did you mean project?" in tidings("items", "--source", "Project").stderr


def test_a_secret_shows_nowhere_and_can_be_rotated(tidings, site):
    feed, accepted = LiveFeed(site), "Bearer second-t0ken"
    feed.grow(1)
    site.routes["/feed.xml"] = lambda request: (
        feed.answer(request) if request.headers["Authorization"] == accepted else (401, {}, "")
    )
    with_password = feed.url.replace("://", "://ines:first-passw0rd@")
    runs = [tidings("add", with_password, "--type", "rss"), tidings("sync", "--debug", status=1, traceback=True)]
    runs += [tidings("add", feed.url, "--set", "token=second-t0ken"), tidings("sync")]
    runs += [tidings(*command) for command in (["sources", "--format", "jsonl"], ["items"], ["events"])]
    stored = b"".join(path.read_bytes() for path in tidings.data.rglob("*") if path.is_file())
    for secret in "first-passw0rd", "second-t0ken":
        assert secret not in "".join(run.stdout + run.stderr for run in runs)
        assert secret.encode() not in stored
    assert len(listed(tidings)) == 1

    (tidings.data / "secret.key").unlink()
    assert "not the key" in tidings.fails("sync")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["add", "missing"], 1, "does not exist"),
        (["add", "example.org/team/project"], 1, "starts with https://"),
        (["add", "127.0.0.1:1/feed"], 2, "no scheme"),
        (["add", "notes.txt"], 2, "--type"),
        (["add", "project", "--type", "cvs"], 2, "unknown type"),
        (["add", "project", "--every", "5"], 2, "not an interval"),
        (["add", "project", "--set", "brances=a"], 2, "did you mean branches"),
        (["add", "project", "--set", "oops"], 2, "OPTION=VALUE"),
        (["add", "http://127.0.0.1:1/"], 1, "refused"),
        (["add", "http://"], 1, "not a valid"),
        (["add", "project", "--nmae", "x"], 2, "--name"),
        (["add", "project", "notes.txt", "--name", "x"], 2, "one URL"),
        (["sync", "--database", "redis://127.0.0.1:1/8"], 2, "--redis"),
        (["sync", "nobody"], 2, "no source named"),
        (["remove", "nobody"], 2, "no source named"),
        (["events", "--since", "soon"], 2, "not a date"),
        (["fetch", "cvs", "x"], 2, "unknown type"),
        (["fetch", "git"], 2, "required"),
        (["fetch", "git", "missing"], 1, "does not exist"),
        (["fetch", "rss", "missing.xml"], 1, "No such file"),
        (["fetch", "git", "project", "-o", "no/such/folder"], 1, "No such file"),
        (["fetch", "rss", "http://127.0.0.1:1/", "--fetch-archive"], 1, "no poll"),
        (["sources", "--data", "notes.txt"], 1, "notes.txt"),
        (["up", "--config", "notes.txt"], 2, "not TOML"),
    ],
)
def test_a_wrong_call_gives_one_clear_line(tidings, repo, tmp_path, arguments, status, cause):
    (tmp_path / "notes.txt").write_text("just notes")
    assert cause in tidings.fails(*arguments, status=status, cwd=tmp_path)


def test_text_stays_text(tidings, publish):
    nasty = '<b>&"\x1b]0;title\x07\x9b\0\r\n\ufffe'
    publish("notes", happening(nasty, content=nasty, link=nasty, author=Identity("git", nasty)))
    assert tidings.events()[0]["title"] == nasty
    assert tidings("events").stdout.removesuffix("\n").replace("\ufffe", "").isprintable()
    (event,) = ET.fromstring(tidings("events", "--format", "xml").stdout)
    assert [child.tag for child in event] == ["dataSource", "title", "author", "link", "dateTime", "content"]
    assert event.findtext("content") == '<b>&"\ufffd]0;title\ufffd\x9b\ufffd\r\n\ufffd'


def test_only_text_is_cut_to_a_screenful(tidings, publish):
    publish("notes", *(happening(f"note-{number}", time=number) for number in range(50)))
    lines = tidings("events", env={"LINES": "22"}).stdout.splitlines()
    assert [line.split()[-1] for line in lines] == [f"note-{number}" for number in range(30, 50)]
    assert len(tidings.events()) == 50


def test_a_reader_that_leaves_early_gets_no_complaint(tidings, repo):
    repo.grow(600)
    with tidings.start("fetch", "git", repo, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_latest_items_gives_again_what_could_not_be_written(tidings, repo):
    repo.commit("First")
    assert "No space" in tidings.fails("fetch", "git", repo, "--latest-items", "-o", "/dev/full")
    assert len(tidings.lines("fetch", "git", repo, "--latest-items", "--json-line")) == 1


def test_a_tar_archive_is_refused(tidings, tmp_path):
    archive = shutil.make_archive(tmp_path / "mail", "gztar", Path(__file__).parent.parent / "inputs" / "mbox")
    assert "unpack it" in tidings.fails("fetch", "mbox", "list", archive)


def test_fetch_writes_indented_items_and_replays_them(tidings, site, tmp_path):
    site.routes["/feed"] = rss(entry("a"))
    arguments = "fetch", "rss", f"{site.url}/feed", "--archive-path", tmp_path / "archive"
    printed = tidings(*arguments).stdout
    assert printed.startswith('{\n    "backend_name": "RSS",\n')
    site.close()
    output = tmp_path / "items.json"
    tidings(*arguments, "--fetch-archive", "--category", "entry", "--archived-since", "2020-01-01", "-o", output)
    tidings(*arguments, "-o", output, status=1)
    assert json.loads(output.read_text())["data"] == json.loads(printed)["data"]
    assert not (tidings.data / "tidings.db").exists()
    assert {"git", "mbox", "rss"} <= set(tidings("fetch", "--list").stdout.splitlines())


def test_flags_of_up_come_from_the_environment_and_the_config_but_not_the_current_folder(
    tidings, store, repo, tmp_path, monkeypatch
):
    (tmp_path / "tidings.toml").write_text('every = "9m"')
    monkeypatch.chdir(tmp_path)
    for config, env, every in [
        (None, {}, 300),
        ('\ufeffEvery = "2m"\r\nno-browser = true', {}, 120),
        (None, {"TIDINGS_EVERY": "3m"}, 180),
    ]:
        if config:
            (tidings.data / "tidings.toml").write_text(config)
        with tidings.up(repo, env=env):
            assert listed(tidings)["project"]["every"] == every
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "tidings.toml").write_text("prot = 1")
    assert "unknown setting 'prot'" in tidings.fails("up", "--data", tmp_path / "other", status=2)


def test_tokens(tidings):
    secret = tidings("tokens", "add", "laptop", "--role", "admin").stdout.strip()
    listing = tidings("tokens").stdout
    assert "laptop  admin" in listing
    assert secret not in listing
    assert "already" in tidings.fails("tokens", "add", "laptop", status=2)
    tidings("tokens", "revoke", "laptop")
    assert not tidings("tokens").stdout


def test_a_terminal_gets_a_progress_bar(tidings, site):
    site.routes["*"] = site.stall
    tidings("add", f"{site.url}/slow.rss", "--name", "[bold]slow")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def bar_is_shown():
        with suppress(BlockingIOError):
            shown.extend(os.read(ours, 4096))
        return b"[bold]slow" in shown and b"0 read" in shown

    with tidings.start("sync", stderr=theirs, env={"TERM": "xterm"}) as process:
        try:
            eventually(bar_is_shown)
        finally:
            process.terminate()
    os.close(ours), os.close(theirs)
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"msgspec", "sqlalchemy", "rich"}),
        (["fetch", "git", "--help"], {"sqlalchemy", "urllib3", "rich"}),
        (["sync"], {"alembic", "litestar", "rich"}),
    ],
)
def test_a_command_imports_only_what_it_needs(tidings, store, arguments, unwanted):
    tidings.program = [sys.executable, "-X", "importtime", "-m", "tidings"]
    imported = {line.split("|")[-1].strip() for line in tidings(*arguments).stderr.splitlines()}
    assert "click" in imported
    assert not imported & unwanted
