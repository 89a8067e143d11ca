import os
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import Process, free_port, program
from tidings.errors import SourceError
from tidings.fetching import programs
from tidings.retrievers import svn
from tidings.testing import Conformance, Subject

PASSWORD = "svn-passw0rd"


class Repository:
    def __init__(self, path):
        self.path, self.url, self.revision = path, path.as_uri(), 0
        subprocess.run([program("svnadmin"), "create", path], check=True)

    def commit(self, message, *actions):
        """`actions` are svnmucc's, in which `put text` puts a new text."""
        self.revision += 1
        (self.path / "text").write_text(str(self.revision))
        command = ["svnmucc", "-u", "ines", "-m", message, "-U", self.url, *actions]
        environment = os.environ | {"LC_ALL": "C.UTF-8"}
        subprocess.run(command, cwd=self.path, env=environment, capture_output=True, check=True)

    def grow(self, count):
        for _ in range(count):
            self.commit(f"Change {self.revision + 1}", "put", "text", "file.txt")

    def set_property(self, revision, name, value):
        command = ["svnadmin", "setrevprop" if value else "delrevprop", self.path, f"-r{revision}", name]
        subprocess.run(command + ["/dev/stdin"] * bool(value), input=value, check=True)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "the répo@1")


@pytest.fixture
def served(repository, tmp_path):
    """The address of the repository on svnserve, which lets in only ines."""
    settings = "[general]\nanon-access = none\nauth-access = read\npassword-db = passwd\nauthz-db = authz\n"
    (repository.path / "conf" / "svnserve.conf").write_text(settings)
    (repository.path / "conf" / "passwd").write_text(f"[users]\nines = {PASSWORD}\n")
    (repository.path / "conf" / "authz").write_text("[/]\nines = r\n")
    port = free_port()
    command = ["svnserve", "-d", "--foreground", "--listen-host=127.0.0.1", f"--listen-port={port}"]
    with Process([*command, "-r", repository.path], port, tmp_path / "svnserve.log"):
        yield f"svn://127.0.0.1:{port}"


@pytest.fixture
def commands(monkeypatch):
    ran, run = [], programs.run
    monkeypatch.setattr(
        programs, "run", lambda command, *rest, **how: ran.append(command) or run(command, *rest, **how)
    )
    return ran


class TestConformance(Conformance):
    @pytest.fixture
    def subject(self, repository, served, monkeypatch):
        monkeypatch.setattr(svn.backend, "REVISIONS_AT_ONCE", 5)
        return Subject("svn", served, repository.grow, {"username": "ines", "password": PASSWORD}, large=18)

    test_a_source_larger_than_a_rate_limit_window_is_finished = None  # there is no HTTP, and no limit


def test_events(repository, store):
    repository.commit("Start", "mkdir", "trunk", "mkdir", "branches", "put", "text", "trunk/a b.txt")
    repository.commit("Rename <it> & café\n\nWhy.", "mv", "trunk/a b.txt", "trunk/c.txt")
    repository.commit("", "cp", "2", "trunk", "branches/next")
    store.add(repository.path, revision_page="https://example.org/r/{revision}")
    store.sync()
    _, renamed, branched = store.events()
    assert (renamed.type, renamed.title, renamed.author.username) == ("SVN_REVISION", "Rename <it> & café", "ines")
    assert renamed.content == "Rename <it> & café\n\nWhy.\n\nR trunk/a b.txt → trunk/c.txt"
    assert [each.name for each in renamed.artifacts] == ["trunk/a b.txt", "trunk/c.txt"]
    assert (renamed.branch, renamed.link) == ("trunk", "https://example.org/r/2")
    assert (branched.title, branched.branch, branched.content) == ("r3", "next", "C trunk → branches/next")


def test_a_working_copy_means_its_folder_in_the_repository(repository, store, tmp_path):
    repository.commit("Start", "mkdir", "trunk")
    subprocess.run(["svn", "checkout", "-q", f"{repository.url}/trunk@", tmp_path / "copy"], check=True)
    repository.commit("Elsewhere", "mkdir", "other")
    repository.commit("After the checkout", "put", "text", "trunk/a")
    store.add(tmp_path / "copy")
    store.sync()
    assert [event.title for event in store.events()] == ["Start", "After the checkout"]


def test_an_unchanged_repository_costs_one_question_with_no_password_in_it(repository, served, store, commands):
    repository.grow(2)
    store.add(served.replace("//", f"//ines:{PASSWORD}@"))
    assert (store.sync().stored, store.sync().read) == (2, 0)
    assert [command[1] for command in commands] == ["info", "log", "info"]
    assert PASSWORD not in str(commands)
    assert not [
        path for path in Path.home().glob(".subversion/**/*") if path.is_file() and PASSWORD in path.read_text()
    ]


def test_a_folder_that_came_with_its_parents_move_has_its_earlier_history(repository, served, store):
    repository.grow(1)
    repository.commit("Start", "mkdir", "old", "mkdir", "old/docs")
    repository.commit("Move", "mv", "old", "new")
    store.add(f"{served}/new/docs", username="ines", password=PASSWORD)
    store.sync()
    repository.commit("Write", "put", "text", "new/docs/a")
    store.sync()
    assert [event.title for event in store.events()] == ["Start", "Move", "Write"]


def test_an_empty_repository(repository, store):
    store.add(repository.url)
    assert store.sync().read == 0


def test_odd_revisions_are_kept(repository, store):
    repository.grow(3)
    repository.set_property(2, "svn:date", None)
    repository.set_property(2, "svn:author", None)
    repository.set_property(3, "svn:log", "A bell \a and \uffff".encode())
    store.add(repository.path)
    store.sync()
    events = {event.title[:8]: event for event in store.events()}
    assert (events["Change 2"].time, events["Change 2"].author) == (events["Change 1"].time, None)
    assert "A bell ?" in events


def test_a_full_pass_finds_an_edited_message_and_withdraws_nothing_hidden(repository, served, store):
    repository.grow(1)
    repository.commit("Secret", "mkdir", "private")
    repository.grow(1)
    store.add(served, username="ines", password=PASSWORD)
    store.sync()
    repository.set_property(1, "svn:log", b"Reworded")
    (repository.path / "conf" / "authz").write_text("[/]\nines = r\n[/private]\nines =\n")
    store.sync(full=True)
    assert {event.title for event in store.events()} == {"Reworded", "Secret", "Change 3"}


def test_a_replaced_repository_is_read_from_its_start(repository, store, tmp_path):
    repository.grow(3)
    store.add(repository.path)
    store.sync()
    repository.path.rename(tmp_path / "old")
    Repository(repository.path).commit("Anew", "mkdir", "trunk")
    assert store.sync().stored == 1
    store.sync(full=True)
    assert [event.title for event in store.events()] == ["Anew"]


def test_bad_input_is_one_line(repository, served, tidings):
    repository.grow(1)
    line = tidings.fails("fetch", "svn", served, "-u", "ines", "-p", "wr0ng-passw0rd")
    assert line.endswith("check the username and the password")
    assert "there is no" in tidings.fails("fetch", "svn", f"{served}/nothing", "-u", "ines", "-p", PASSWORD)
    assert "refused" in tidings.fails("fetch", "svn", f"svn://127.0.0.1:{free_port()}/r")


def test_a_link_local_host_is_refused_before_svn_runs(monkeypatch, commands):
    monkeypatch.setattr("tidings.fetching.addresses.is_link_local", lambda address: True)
    with pytest.raises(SourceError, match="link-local"):
        list(svn.Subversion(f"svn://127.0.0.1:{free_port()}/r").fetch())
    assert not commands


def test_the_password_follows_no_redirect_to_another_server(sites, commands):
    first, second = sites(), sites()
    first.routes["*"] = (301, {"Location": f"{second.url}/r"}, "")
    with pytest.raises(SourceError, match="has moved"):
        list(svn.Subversion(f"{first.url}/r", username="ines", password=PASSWORD).fetch())
    assert commands == second.requests == []
