"""Real servers on free loopback ports. `make servers` installs them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
INSTALLED = Path("/opt/tidings-test-servers") if os.geteuid() == 0 else ROOT / ".servers"
PEERS = ROOT / ".peers"
# Some servers refuse to run as root.
UNPRIVILEGED = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def require(found, what, target="servers"):
    """What was found. If it is missing, the test is skipped, or in CI fails."""
    if not found or (isinstance(found, Path) and not found.exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed; `make {target}` installs it")
    return found


def program(name):
    return require(shutil.which(name), name)


def shared_data(name):
    """Other people's recorded replies, schemas and documents, which are kept beside the project."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the third-party data {name} is not beside the project")
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def open_folder():
    """A scratch folder that an unprivileged server can use, which pytest's own are not."""
    with tempfile.TemporaryDirectory(prefix="tidings-test-", ignore_cleanup_errors=True) as name:
        Path(name).chmod(0o777)
        yield Path(name)


class Process:
    """A server that is ready once its port is open, or once `ready()` is true. It can be stopped and started again."""

    def __init__(self, command, port, log, ready=None, **settings):
        self.command, self.port, self.log, self.settings = [str(each) for each in command], port, log, settings
        self.ready = ready or (lambda: socket.create_connection(("127.0.0.1", port)).close() or True)

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, stdout=output, stderr=output, start_new_session=True, **self.settings
            )
        deadline = time.monotonic() + 240
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if self.ready():
                    return self
            time.sleep(0.05)
        self.stop(signal.SIGKILL)
        raise AssertionError(f"{self.command[0]} did not start:\n{self.log.read_text(errors='replace')[-3000:]}")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
