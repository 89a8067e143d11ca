"""The real MediaWiki, as Debian packages it."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener
from xml.sax.saxutils import escape

from tests.support.servers import Process, free_port, open_folder, program, require
from tests.support.trackers.proxy import Proxy
from tidings.times import iso

CODE = Path("/usr/share/mediawiki")
PASSWORD = "testpw-1234567"
_SETTINGS = """
$wgPingback = false; $wgEnableEmail = false; $wgRateLimits = []; $wgPasswordAttemptThrottle = [];
$wgCacheDirectory = "{folder}/cache"; $wgJobRunRate = 0; $wgDisableSearchUpdate = true;
$wgServer = WebRequest::detectServer();
$wgPasswordConfig['pbkdf2']['cost'] = '1';
$wgGroupPermissions['sysop']['deleterevision'] = $wgGroupPermissions['sysop']['deletelogentry'] = true;
$wgGroupPermissions['*']['read'] = !file_exists("{folder}/private");
"""


class Wiki:
    def __init__(self, folder, port, front):
        self.folder, self.front, self.url = folder, front, front.url
        self._api = f"http://127.0.0.1:{port}/api.php"
        self._imported = 0

    def empty(self):
        """Go back to a wiki without pages or log entries."""
        shutil.copy(self.folder / "empty.sqlite", self.folder / "data" / "wiki.sqlite")
        (self.folder / "private").unlink(missing_ok=True)
        self.front.routes = {"*": self.front.forward}
        self.front.requests.clear()

    def make_private(self):
        (self.folder / "private").touch()

    def sign_in(self):
        self._browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        token = self._post(action="query", meta="tokens", type="login")["query"]["tokens"]["logintoken"]
        self._post(action="login", lgname="Admin", lgpassword=PASSWORD, lgtoken=token)
        self._token = self._post(action="query", meta="tokens")["query"]["tokens"]["csrftoken"]

    def do(self, action, **fields):
        return self._post(action=action, token=self._token, **fields)[action]

    def edit(self, title, text, summary=""):
        return self.do("edit", title=title, text=text, summary=summary)

    def load(self, pages):
        """Import pages, each a title and a list of (time, user, text). It is quicker than editing, and sets times."""
        revision = "<revision><timestamp>{}</timestamp><contributor><username>{}</username></contributor><text>{}</text></revision>"  # noqa: E501
        dump = "".join(
            f"<page><title>{escape(title)}</title>"
            + "".join(revision.format(iso(time), user, escape(text)) for time, user, text in revisions)
            + "</page>"
            for title, revisions in pages.items()
        )
        subprocess.run(
            ["php", CODE / "maintenance" / "importDump.php", "--no-updates", "--quiet"],
            input=f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">{dump}</mediawiki>'.encode(),
            env=_environment(self.folder),
            capture_output=True,
            check=True,
        )

    def grow(self, count):
        first, self._imported = self._imported, self._imported + count
        self.load({f"Page {n}": [(1_700_000_000 + 100 * n, "Ines", f"Text {n}")] for n in range(first, first + count)})

    def _post(self, **fields):
        with self._browser.open(self._api, urlencode(fields | {"format": "json"}).encode()) as reply:
            answer = json.load(reply)
        assert "error" not in answer, answer
        return answer


def _environment(folder):
    return os.environ | {"MW_CONFIG_FILE": str(folder / "LocalSettings.php"), "PHP_CLI_SERVER_WORKERS": "2"}


@contextmanager
def running_wiki():
    php, port = program("php"), free_port()
    installer = require(CODE / "maintenance" / "install.php", "MediaWiki")
    with open_folder() as folder:
        settings = ["--dbtype=sqlite", f"--dbpath={folder}/data", "--dbname=wiki", f"--confpath={folder}"]
        settings += ["--server=http://127.0.0.1", "--scriptpath=", f"--pass={PASSWORD}", "--skins=Vector"]
        subprocess.run([php, installer, *settings, "Handbook", "Admin"], capture_output=True, check=True)
        with (folder / "LocalSettings.php").open("a") as file:
            file.write(_SETTINGS.format(folder=folder))
        command = [php, "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", "-t", CODE]
        with Process(command, port, folder / "log", env=_environment(folder)):
            wiki = Wiki(folder, port, Proxy(port))
            wiki.sign_in()
            wiki.do("delete", title="Main Page")
            _forget_the_log(folder)
            try:
                yield wiki
            finally:
                wiki.front.close()


def _forget_the_log(folder):
    with closing(sqlite3.connect(folder / "data" / "wiki.sqlite")) as database:
        database.executescript("DELETE FROM logging; DELETE FROM recentchanges; DELETE FROM archive")
    shutil.copy(folder / "data" / "wiki.sqlite", folder / "empty.sqlite")
