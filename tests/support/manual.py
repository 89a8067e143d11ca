"""The blocks of the docs, and a reader who types them in."""

import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.support.command import eventually
from tests.support.servers import ROOT, free_port

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
_STEPS = re.search(r"\*\*Start\*\*.*\*\*Reference\*\*", (ROOT / "README.md").read_text(), re.DOTALL)[0]
GUIDES = [ROOT / "README.md", *(ROOT / link for link in re.findall(r"\]\((.+?)\)", _STEPS))]

# These download packages or images. tests/test_installing.py installs Tidings without the network.
_NOT_RUN = re.compile(r"(?m)^(?:make|pipx) .*\n|(?s:\A.*docker compose.*)")
_SERVER = re.compile(r"(?m)^tidings (up|worker)\b.*\n\Z")


@dataclass
class Block:
    language: str
    file: str | None
    text: str
    prints: str | None = None


def blocks_of(page):
    blocks = []
    for token in MarkdownIt().parse(page.read_text()):
        if token.type == "fence" and token.info == "text" and blocks:
            blocks[-1].prints = token.content
        elif token.type == "fence":
            language, _, file = token.info.partition(" title=")
            blocks.append(Block(language, file.strip('"') or None, token.content))
    return blocks


class Reader:
    """Follows a page in a home folder of their own. `addresses` maps the page's examples to servers on loopback."""

    def __init__(self, home):
        self.home, self.folder, port = home, home, free_port()
        self.addresses = {"127.0.0.1:8080": f"127.0.0.1:{port}", "0.0.0.0": "127.0.0.1"}
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")} | {
            "HOME": str(home),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "TIDINGS_DATA": str(home / ".local/share/tidings"),
            "TIDINGS_PORT": str(port),
        }
        self.outputs = {}  # by the text of each block that was run or saved
        self._servers = {}

    def follow(self, page):
        self.run_blocks(*blocks_of(page))

    def run_blocks(self, *blocks):
        """Return the output of the last of `blocks`. The servers that they start are stopped."""
        try:
            for block in blocks:
                self.outputs[block.text] = self._do(block)
            return self.outputs[block.text]
        finally:
            for role in list(self._servers):
                self._stop(role)

    def _do(self, block):
        text = self._localised(_NOT_RUN.sub("", block.text))
        assert set(re.findall(r"://(?:\w+@)?([\w.-]+)", text)) <= {"127.0.0.1"}, "an address has no stand-in"
        if block.file:
            path = self.folder / block.file.replace("~", str(self.home))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            return ""
        if block.language == "python":
            return self._check(shlex.join([sys.executable, "-c", text]), block.prints)
        assert block.language == "sh"
        server = _SERVER.search(text)
        output = self._check(text[: server.start()] if server else text, block.prints)
        if server:
            self._start(server[1], server[0])
        return output

    def _localised(self, text):
        for example, local in self.addresses.items():
            text = text.replace(example, local)
        return text

    def _check(self, script, shown):
        """A running server may need a moment before the output is as shown."""
        pieces = " ".join(self._localised(shown or "...").split()).split("...")
        pattern, deadline = ".*".join(re.escape(piece.strip()) for piece in pieces), time.monotonic() + 60
        while not re.fullmatch(pattern, " ".join((printed := self._run(script)).split())):
            assert self._servers, printed
            assert time.monotonic() < deadline, printed
            time.sleep(0.3)
        return printed

    def _run(self, script):
        """What it prints. Its folder and variables last, as in one terminal."""
        state = self.home / ".state"
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{script}\nenv -0 > {shlex.quote(str(state))}"],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
        assert done.returncode == 0, script + done.stdout
        self.environment = dict(each.split("=", 1) for each in state.read_text().split("\0") if each)
        self.folder = Path(self.environment["PWD"])
        return done.stdout

    def _start(self, role, line):
        self._stop(role)
        log = self.home / f".{role}.log"
        with log.open("w") as output:
            self._servers[role] = server = subprocess.Popen(
                ["bash", "-c", f"exec {line}"], cwd=self.folder, env=self.environment, stderr=output
            )
        eventually(lambda: re.search("Tidings is at|Working on", log.read_text()) or server.poll() is not None, 60)
        assert server.poll() is None, log.read_text()

    def _stop(self, role):
        if server := self._servers.pop(role, None):
            server.send_signal(signal.SIGTERM)
            try:
                assert server.wait(30) == 0
            finally:
                server.kill()
