"""Running the real `tidings` command."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def eventually(condition, seconds=30):
    """Wait until a function returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path


class Tidings:
    def __init__(self, data):
        self.data = data
        self.program = [sys.executable, "-m", "tidings"]

    def environment(self, env=None):
        return {**os.environ, "TIDINGS_DATA": str(self.data), **(env or {})}

    def __call__(self, *arguments, status=0, env=None, cwd=None, traceback=False):
        command = [*self.program, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment(env), cwd=cwd, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == status, done.stderr
        assert ("Traceback" in done.stderr) == traceback, done.stderr
        return done

    def fails(self, *arguments, status=1, **settings):
        """The one line that a failing call prints."""
        (line,) = self(*arguments, status=status, **settings).stderr.splitlines()
        assert "unexpected" not in line
        return line

    def lines(self, *arguments, **settings):
        return [json.loads(line) for line in self(*arguments, **settings).stdout.split("\n") if line]

    def events(self, *arguments):
        return self.lines("events", "--format", "jsonl", *arguments)

    def start(self, *arguments, env=None, **settings):
        return subprocess.Popen([*self.program, *map(str, arguments)], env=self.environment(env), **settings)

    @contextmanager
    def up(self, *arguments, env=None):
        """A server on a free port, unless the arguments name one."""
        log = self.data.with_name(f"up-{time.monotonic_ns()}.log")
        with log.open("wb") as output:
            process = self.start("up", "--port", "0", "--no-browser", *arguments, env=env, stderr=output)
        try:
            found = eventually(lambda: re.search(r"is at (\S+) ", log.read_text()) or process.poll() is not None)
            assert found is not True, log.read_text()
            yield Server(found[1], process, log)
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(15)
            finally:
                process.kill()
