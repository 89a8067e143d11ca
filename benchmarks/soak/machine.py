"""The server under test, and the disk that it lives on."""

import os
import resource
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from shutil import which
from typing import IO

from benchmarks.vitals import descendants, is_alive
from tests.support.command import Tidings
from tests.support.servers import free_port


class Disk:
    """A small file system of its own where one may be mounted. Elsewhere a limit on files' size stands in for it."""

    def __init__(self, folder: Path, megabytes: int) -> None:
        folder.mkdir()
        self.folder, self.is_full = folder, False
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "soak", folder]
        self.is_mounted = (
            bool(which("mount")) and not subprocess.run(mount, capture_output=True, check=False).returncode
        )

    def fill(self) -> None:
        self.is_full = True
        if self.is_mounted:
            with suppress(OSError), (self.folder / "ballast").open("ab", buffering=0) as ballast:
                while True:
                    ballast.write(bytes(1 << 16))

    def free(self) -> None:
        self.is_full = False
        (self.folder / "ballast").unlink(missing_ok=True)

    def close(self) -> None:
        if self.is_mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)


class Server:
    """`tidings up`, started again whenever it has ended, as a service manager would."""

    def __init__(self, disk: Disk, config: Path, tally: Counter[str]) -> None:
        self.tidings = Tidings(disk.folder / "data")
        self.temporary = disk.folder / "tmp"
        self.temporary.mkdir()
        self.port = free_port()
        self.log: list[str] = []
        self.crashes = 0
        self._disk, self._config, self._tally = disk, config, tally
        self._bereaved: set[int] = set()
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def keep_running(self) -> None:
        if self._process.poll() is not None:
            self.crashes += not self._began_without_room  # only then may it refuse to run
            self._start()

    def kill(self) -> None:
        self._bereaved.update(descendants(self.pid))
        self._process.kill()
        self._process.wait()
        self._tally["kills of the server"] += 1
        self._start()

    def kill_a_child(self, random: Random) -> None:
        """Most live for a moment only, so this lies in wait for one."""
        deadline = time.monotonic() + 1
        while not (children := descendants(self.pid)) and time.monotonic() < deadline:
            time.sleep(0.01)
        if children:
            with suppress(ProcessLookupError):
                os.kill(random.choice(children), signal.SIGKILL)
                self._tally["kills of a child"] += 1

    def fill_disk(self) -> None:
        # The journal has room to spare, which would hide a short spell.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.tidings.data / "tidings.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._disk.fill()
        self._limit_files()
        self._tally["spells of a full disk"] += 1

    def free_disk(self) -> None:
        self._disk.free()
        self._limit_files()

    def stop(self) -> int:
        self._bereaved.update(descendants(self.pid))
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(20)
        self._process.kill()
        return self._process.wait()

    def orphans(self) -> list[int]:
        return list(filter(is_alive, self._bereaved))

    def _start(self) -> None:
        self._began_without_room = self._disk.is_full
        arguments = "up", "--port", self.port, "--no-browser", "--config", self._config
        self._process = self.tidings.start(*arguments, env={"TMPDIR": str(self.temporary)}, stderr=subprocess.PIPE)
        self._limit_files()
        threading.Thread(target=self._listen, args=(self._process.stderr,), daemon=True).start()

    def _listen(self, errors: IO[bytes]) -> None:
        with errors:
            for line in errors:
                self.log.append(line.decode(errors="replace").rstrip())
                if b"Tidings is at" in line:
                    self._began_without_room = False

    def _limit_files(self) -> None:
        if not self._disk.is_mounted:
            most = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
            with suppress(ProcessLookupError):
                resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (0 if self._disk.is_full else most, most))
