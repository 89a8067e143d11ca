"""Archives of a mailing list: the real public-inbox and HyperKitty, and a stand-in for Pipermail."""

import gzip
import hashlib
import os
import shutil
import subprocess
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime, parsedate_to_datetime
from itertools import count
from pathlib import Path

from tests.support.servers import INSTALLED, Process, free_port, program, require

START = datetime(2024, 1, 1, 12, tzinfo=UTC)


def letter(name, when=START, body="Hello.", headers=""):
    return (
        f"From: Ines Vale <ines@example.org>\nTo: dev@example.org\nSubject: {name}\nDate: {format_datetime(when)}\n"
        f"Message-ID: <{name}@example.org>\n{headers}\n{body}\n"
    ).encode()


class Archive:
    """A subclass has `add(*messages)`."""

    def __init__(self):
        self._numbers = count()

    def grow(self, more):
        numbers = [next(self._numbers) for _ in range(more)]
        self.add(*(letter(f"m{number}", START + timedelta(days=4 * number)) for number in numbers))


class Pipermail(Archive):
    """Files each mail by its Date, writes the front page anew for each, and packs the volumes only at `night`."""

    def __init__(self, site, validators=True):
        super().__init__()
        self.site, self.url = site, f"{site.url}/pipermail/dev/"
        self.plain, self.packed, self.writes, self._validators = {}, {}, 0, validators
        self._modified, self._clock = {}, (START + timedelta(minutes=minute) for minute in count())
        site.routes["*"] = self._answer

    def add(self, *messages):
        for message in messages:
            date = message.partition(b"\nDate: ")[2].partition(b"\n")[0].decode()
            when = datetime.strptime(date, "%a, %d %b %Y %H:%M:%S %z")
            entry = f"From ines at example.org  {when.ctime()}\n".encode() + message + b"\n"
            self.plain[f"{when:%Y-%B}"] = self.plain.get(f"{when:%Y-%B}", b"") + entry
            self._modified[f"{when:%Y-%B}", "txt"] = next(self._clock)
        self.writes += 1

    def night(self):
        for name, text in self.plain.items():
            if self.packed.get(name) != (packed := gzip.compress(text, mtime=0)):
                self.packed[name], self._modified[name, "txt.gz"] = packed, next(self._clock)

    def _index(self):
        rows = []
        for name in sorted(self.plain, key=lambda name: datetime.strptime(name + "Z", "%Y-%B%z"), reverse=True):
            file, content = (
                (f"{name}.txt.gz", self.packed[name]) if name in self.packed else (f"{name}.txt", self.plain[name])
            )
            rows.append(
                f'<tr><td><A href="{name}/thread.html">[ Thread ]</a></td>'
                f'<td><A href="{file}">[ Text {len(content) // 4096 * 4} KB ]</a></td></tr>'
            )
        return f"<HTML><title>The dev Archives</title><table>{''.join(rows)}</table></HTML>".encode()

    def _answer(self, request):
        name, _, kind = request.path.removeprefix("/pipermail/dev/").partition(".")
        body = {"txt": self.plain, "txt.gz": self.packed}.get(kind, {}).get(name) if name else self._index()
        if body is None:
            return 404, {}, ""
        etag = f'"{hashlib.md5(body).hexdigest() if name else self.writes}"'
        if not self._validators:
            return body
        modified, since = self._modified.get((name, kind), START), request.headers.get("If-Modified-Since")
        known = request.headers.get("If-None-Match")
        if known == etag if known else since and modified <= parsedate_to_datetime(since):
            return 304, {"ETag": etag}, b""
        request.is_download = bool(name)
        return 200, {"ETag": etag, "Last-Modified": format_datetime(modified, usegmt=True)}, body


_WRITE_TO_INBOX = r"""
use PublicInbox::Config; use PublicInbox::InboxWritable; use PublicInbox::Eml;
my ($name, $action, $epoch_bytes) = @ARGV;
my $writer = PublicInbox::InboxWritable->new(PublicInbox::Config->new->lookup_name($name))->importer(0);
$writer->{rotate_bytes} = $epoch_bytes if $epoch_bytes;
binmode STDIN;
for my $raw (split /\0/, do { local $/; <STDIN> }) { $writer->$action(PublicInbox::Eml->new(\$raw)) }
$writer->done;
"""


class Inbox(Archive):
    def __init__(self, server, name):
        super().__init__()
        self._environment, self.name, self.folder = server.environment, name, server.folder / name
        self.group, self.news_host = f"test.{name}", f"127.0.0.1:{server.ports['nntp']}"
        self.url = f"http://127.0.0.1:{server.ports['http']}/{name}/"
        self.news_url = f"nntp://{self.news_host}/{self.group}"
        self.imap_url = f"imap://127.0.0.1:{server.ports['imap']}/{self.group}.0"

    def add(self, *messages, action="add", epoch_bytes=0):
        command = ["perl", "-e", _WRITE_TO_INBOX, self.name, action, str(epoch_bytes)]
        subprocess.run(command, input=b"\0".join(messages), env=self._environment, check=True, timeout=120)


class PublicInboxServer:
    """One daemon for HTTP, NNTP and IMAP. It reads its config once, so its empty inboxes are made beforehand."""

    def __init__(self, folder, inboxes):
        self.folder = folder
        self.ports = {scheme: free_port() for scheme in ("http", "nntp", "imap")}
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "PI_CONFIG": str(folder / "config")}
        names, config = [f"list{number}" for number in range(inboxes)], ""
        for version in "12":
            init = [program("public-inbox-init"), f"-V{version}", "-L", "basic", f"v{version}", folder / f"v{version}"]
            subprocess.run([*init, "http://127.0.0.1/", f"v{version}@example.org"], env=self.environment, check=True)
        for name in names:
            shutil.copytree(folder / "v2", folder / name)
        for name in "v1", *names:
            config += f'[publicinbox "{name}"]\naddress = {name}@example.org\ninboxdir = {folder / name}\n'
            config += f"newsgroup = test.{name}\nindexlevel = basic\n"
        (folder / "config").write_text(config)
        self._unused = iter(names)
        listen = [f"--listen={scheme}://127.0.0.1:{port}" for scheme, port in self.ports.items()]
        command = [program("public-inbox-netd"), "-W0", *listen]
        self.process = Process(command, self.ports["imap"], folder / "log", env=self.environment)

    def inbox(self, name=None):
        return Inbox(self, name or next(self._unused))


class HyperKittyList(Archive):
    def __init__(self, site, name):
        super().__init__()
        self.site, self.name, self.url = site, name, f"{site}/list/{name}/"

    def add(self, *messages, how="deliver"):
        """With `how="import"`, each counts as having arrived at its Date."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(f"{self.site}/{how}/{self.name}", b"\0".join(messages)).close()


@contextmanager
def hyperkitty(folder):
    """Gives a function that makes lists."""
    python, port, numbers = require(INSTALLED / "hyperkitty" / "bin" / "python", "HyperKitty"), free_port(), count()
    script = Path(__file__).with_name("hyperkitty_site.py")
    with Process([python, "-P", script, folder, port], port, folder / "log", env={"HOME": str(folder)}):
        yield lambda: HyperKittyList(f"http://127.0.0.1:{port}", f"list{next(numbers)}@example.org")
