"""Repositories on a server: git's own HTTP backend, behind a password."""

import shutil
import threading
from base64 import b64encode
from contextlib import suppress

import pytest

from tests.support.command import eventually
from tests.support.git_http import git_over_http
from tests.support.repository import Repository
from tidings.errors import CacheMiss, Denied, NotFound, SourceError, Unreachable, UsageError
from tidings.fetching import programs
from tidings.retrievers.git import Git
from tidings.testing import Conformance, Subject

TOKEN = "s3cret $(token) 'of' ours"


def serve(site, root, accepted=None):
    def answer(request):
        if accepted and request.headers["Authorization"] != f"Basic {b64encode(accepted.encode()).decode()}":
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, ""
        return git_over_http(root, request)

    site.routes["*"] = answer
    return f"{site.url}/project"


class TestPrivateRepository(Conformance):
    @pytest.fixture
    def subject(self, repo, site, tmp_path):
        return Subject("git", serve(site, tmp_path, f"x-access-token:{TOKEN}"), repo.grow, {"token": TOKEN})


@pytest.fixture
def url(repo, site, tmp_path):
    repo.commit("first")
    return serve(site, tmp_path)


def titles(store):
    store.sync()
    return [event.title for event in store.events()]


def test_a_repository_is_recognised_and_an_unchanged_one_is_not_fetched(store, site, url):
    store.add(url)
    assert titles(store) == ["first"]
    site.requests.clear()
    store.sync()
    assert len(site.requests) == 2  # protocol 2 asks for the capabilities, then for the refs
    assert not any(b"command=fetch" in request.body for request in site.requests)


def test_losing_the_mirror_loses_nothing_not_even_a_force_push(store, repo, url):
    repo.commit("draft")
    store.add(url)
    store.sync()
    shutil.rmtree(store.folder / "mirrors")
    repo.git("reset", "-q", "--hard", "HEAD~1")
    repo.commit("final")
    assert titles(store) == ["first", "final"]


def test_a_mirror_that_is_damaged_or_left_locked_is_mended(store, repo, url):
    store.add(url)
    store.sync()
    (mirror,) = (store.folder / "mirrors").glob("project-*")
    (mirror / "refs" / "heads" / "main.lock").touch()
    (half_a_pack := mirror / "objects" / "pack" / "tmp_pack_1").touch()
    repo.commit("second")
    assert titles(store) == ["first", "second"]
    assert not half_a_pack.exists()
    for path in filter(lambda path: path.is_file(), (mirror / "objects").rglob("*")):
        path.unlink()
        path.touch()
    repo.commit("third")
    store.poll()
    assert titles(store) == ["first", "second", "third"]


def test_sha256_and_a_repository_that_starts_empty(store, site, tmp_path):
    repo = Repository(tmp_path / "project", "--object-format=sha256")
    store.add(serve(site, tmp_path), "git")
    assert titles(store) == []
    repo.commit("late")
    assert titles(store) == ["late"]


def test_credentials_leave_the_address_and_reach_no_argument(repo, site, tmp_path, monkeypatch):
    repo.commit("first")
    url, commands, run = serve(site, tmp_path, "ines:p@ss w0rd"), [], programs.run
    monkeypatch.setattr(
        programs, "run", lambda command, *rest, **more: commands.extend(command) or run(command, *rest, **more)
    )
    (item,) = Git(url.replace("://", "://ines:p%40ss%20w0rd@")).fetch()
    assert item["origin"] == url
    assert "w0rd" not in " ".join(commands)


def test_the_users_own_credentials_are_used_but_not_their_hooks(repo, site, tmp_path, monkeypatch):
    repo.commit("first")
    url, hook = serve(site, tmp_path, "ines:from-helper"), tmp_path / "hooks" / "reference-transaction"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    (tmp_path / "credentials").write_text(site.url.replace("://", "://ines:from-helper@") + "\n")
    (tmp_path / "config").write_text(
        f"[credential]\nhelper=store --file {tmp_path}/credentials\n[core]\nhooksPath={hook.parent}\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    assert len(list(Git(url).fetch())) == 1


@pytest.mark.parametrize("asks_first", [False, True])
def test_a_token_does_not_follow_a_redirect_to_another_server(repo, sites, tmp_path, asks_first):
    repo.commit("first")
    home, other = sites(), sites()

    def redirect(request):
        if asks_first and not request.headers["Authorization"]:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, ""
        return 302, {"Location": other.url + request.target}, ""

    home.routes["*"] = redirect
    serve(other, tmp_path)
    with suppress(SourceError):  # git follows a redirect only before it has been asked to sign in
        list(Git(f"{home.url}/project", token=TOKEN).fetch())
    assert other.requests
    serve(other, tmp_path, "someone:else")
    with pytest.raises(SourceError):
        list(Git(f"{home.url}/project", token=TOKEN).fetch())
    assert not any(request.headers["Authorization"] for request in other.requests)


@pytest.mark.parametrize("page", ["", "<html>Sign in</html>"])
def test_a_short_web_page_is_not_an_empty_repository(site, page):
    site.routes["*"] = 200, {"Content-Type": "text/html"}, page
    with pytest.raises(NotFound, match="sign in"):
        list(Git(f"{site.url}/project.git").fetch())


def test_git_does_not_outlive_a_killed_poll(tidings, site):
    hung_up = threading.Event()
    site.routes["*"] = lambda request: request.handler.rfile.read(1) or hung_up.set()
    with tidings.start("fetch", "git", site.url, "--timeout", "600") as process:
        eventually(lambda: site.requests)
        process.kill()
    assert hung_up.wait(20)


def test_failures_name_their_cause(repo, sites, tmp_path):
    private, silent, closed = sites(), sites(), sites()
    url = serve(private, tmp_path, "ines:right")
    silent.routes["*"] = silent.stall
    closed.close()
    for backend, error, cause in [
        (Git(url), Denied, "credentials"),
        (Git(url, username="ines", password="wrong-one"), Denied, "credentials"),
        (Git(f"{url}x", username="ines", password="right"), NotFound, "no git repository"),
        (Git(silent.url, timeout=0.3), Unreachable, "no answer in 0.3 s"),
        (Git(closed.url), SourceError, "connect"),
        (Git(url, no_update=True), CacheMiss, "not been fetched"),
    ]:
        with pytest.raises(error, match=cause):
            list(backend.fetch())


@pytest.mark.parametrize("address", ["ext::touch {}", "--upload-pack=touch {}", "-oProxyCommand=touch {}:x"])
def test_an_address_cannot_run_a_program(tmp_path, address):
    with pytest.raises(SourceError):
        list(Git(address.format("touched")).fetch())
    assert not list(tmp_path.rglob("touched"))


def test_a_chosen_mirror_folder_is_used_and_a_users_repository_is_not(repo, url, tmp_path):
    assert len(list(Git(url, tmp_path / "mirror").fetch())) == 1
    repo.commit("second")
    assert len(list(Git(url, tmp_path / "mirror").fetch(no_update=True))) == 1
    assert len(list(Git(url, tmp_path / "mirror").fetch(latest_items=True))) == 1
    with pytest.raises(UsageError, match="writes to no other repository"):
        list(Git(url, repo.path).fetch())


def test_latest_items_carries_on_from_percevals_clone(repo, url, tmp_path, perceval):
    perceval("git", url, "--git-path", tmp_path / "clone")
    second = repo.commit("second")
    assert [item.key for item in Git(url, tmp_path / "clone").fetch(latest_items=True)] == [second]


def test_removing_a_source_deletes_its_mirror(tidings, url):
    tidings("add", url)
    tidings("sync")
    tidings("remove", "project")
    assert not list((tidings.data / "mirrors").iterdir())
