"""The real public-inbox, read through git, NNTP and IMAP."""

import json
import subprocess
from datetime import timedelta

import pytest
import urllib3

from tests.support.comparing import by_uuid, fetched
from tests.support.mail_archives import START, PublicInboxServer, letter
from tests.support.servers import PEERS, require
from tidings.errors import NotFound, SourceError
from tidings.jobs.sources import remove_source
from tidings.retrievers import imap, nntp, publicinbox
from tidings.testing import Conformance, Subject

ACCOUNT = {"username": "ines", "password": "passw0rd-of-the-list"}
AWKWARD = "From here on\n.\n..two dots\n) {5}\n\ncafé"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = PublicInboxServer(tmp_path_factory.mktemp("inboxes"), 40)
    with server.process:
        yield server


@pytest.fixture
def inbox(server):
    return server.inbox()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in imap, nntp, publicinbox.backend:
        monkeypatch.setattr(module, "_BATCH", 10)


class NotOverHTTP(Conformance):
    def test_a_source_larger_than_a_rate_limit_window_is_finished(self):
        pytest.skip("this source is not read with HTTP requests")


class TestThroughGit(Conformance):
    @pytest.fixture
    def subject(self, inbox):
        return Subject("publicinbox", inbox.url, inbox.grow, ACCOUNT, large=36)


class TestThroughNNTP(NotOverHTTP):
    @pytest.fixture
    def subject(self, inbox):
        return Subject("nntp", inbox.news_url, inbox.grow, ACCOUNT, large=36)


class TestThroughIMAP(NotOverHTTP):
    @pytest.fixture
    def subject(self, inbox):
        return Subject("imap", inbox.imap_url, inbox.grow, ACCOUNT, large=36)


def titles(store):
    return [event.title for event in store.events()]


@pytest.mark.parametrize("way", ["url", "folder", "news_url", "imap_url"])
def test_each_address_is_recognised_and_gives_the_same_mail(inbox, store, way):
    inbox.add(letter("a", body=AWKWARD), letter("gone"), letter("b", START + timedelta(days=1)))
    inbox.add(letter("gone"), action="remove")
    store.add(getattr(inbox, way))
    store.sync()
    assert [(event.title, event.content) for event in store.events()] == [("a", AWKWARD), ("b", "Hello.")]
    inbox.add(letter("late", START - timedelta(days=900)))
    assert store.sync().read == 1
    assert store.sync().read == 0


def test_a_mail_links_to_its_page_which_stands_for_the_inbox(inbox, store):
    inbox.add(letter("a/b+c"))
    store.add(f"{inbox.url}any@example.org/T/#u")
    store.sync()
    assert b"Subject: a/b+c" in urllib3.request("GET", f"{store.events()[0].link}raw").data


def test_mail_that_the_archive_removes_is_withdrawn(inbox, store):
    inbox.add(letter("a"), letter("spam"))
    store.add(inbox.url)
    store.sync()
    inbox.add(letter("spam"), action="remove")
    assert store.sync().withdrawn == 1
    assert store.sync(full=True).stored == 0
    assert titles(store) == ["a"]


def test_new_epochs_are_followed_and_the_mirrors_go_with_the_source(inbox, store):
    inbox.grow(2)
    store.add(inbox.url)
    store.sync()
    inbox.add(*(letter(f"e{number}") for number in range(6)), epoch_bytes=500)
    assert len(list(inbox.folder.glob("git/*.git"))) > 1
    assert store.sync().read == 6
    remove_source(store, store.source)
    assert not list((store.folder / "mirrors").iterdir())


def test_a_rewritten_history_is_read_without_doubles(inbox, store):
    inbox.add(letter("a"), letter("secret"), letter("c"))
    store.add(inbox.url)
    store.sync()
    inbox.add(letter("secret"), action="purge")
    inbox.add(letter("d"))
    assert store.sync().stored == 1


def test_the_first_format_is_read(server, store):
    inbox = server.inbox("v1")
    inbox.add(letter("a"), letter("spam"))
    store.add(inbox.url)
    store.sync()
    inbox.add(letter("spam"), action="remove")
    store.sync()
    assert titles(store) == ["a"]


def test_what_is_not_there_says_so(inbox, site):
    with pytest.raises(NotFound, match="has no group"):
        fetched("nntp", inbox.news_host, "no.such")
    with pytest.raises(NotFound, match="cannot open the mailbox"):
        fetched("imap", inbox.imap_url.replace("test.", "other."))
    site.routes["*"] = "<html>Please sign in</html>"
    with pytest.raises(SourceError, match="not the manifest"):
        fetched("publicinbox", site.url)


def test_news_reads_as_in_perceval(inbox):
    """Perceval knows only port 119, so its library is told of another."""
    inbox.add(*(letter(f"m{number}", body=AWKWARD.replace("é", "e")) for number in range(25)))
    script = (
        "import json, nntplib; from perceval.backends.core.nntp import NNTP; connect = nntplib.NNTP.__init__\n"
        "nntplib.NNTP.__init__ = lambda self, host: connect(self, host.split(':')[0], int(host.split(':')[1]))\n"
        f"print(json.dumps(list(NNTP({inbox.news_host!r}, {inbox.group!r}).fetch(offset=3))))"
    )
    python = require(PEERS / "perceval" / "bin" / "python", "Perceval", "peers")
    theirs = json.loads(subprocess.run([python, "-c", script], capture_output=True, check=True).stdout)
    assert len(theirs) == 23
    assert by_uuid(fetched("nntp", inbox.news_host, inbox.group, "--offset", 3)) == by_uuid(theirs)
