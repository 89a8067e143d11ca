"""Users' own workers. Each runs in a process of its own, so that whatever it does cannot harm the server."""

import logging
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from tidings.errors import TidingsError, UsageError
from tidings.jobs.queues import NewAddresses, StoredItems
from tidings.model import Json
from tidings.store import Store
from tidings.store.following import Duty
from tidings.workers import ProcWorker, TimerProcWorker

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60.0


class Extension(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1)]
    run: str = ""
    """`FILE.py:Class` or `module:Class`."""
    stop_wait: Annotated[float, Meta(ge=0)] = 10
    config: Json = {}

    def load(self) -> type[ProcWorker]:
        place, _, name = self.run.rpartition(":")
        try:
            found = runpy.run_path(place)[name] if place.endswith(".py") else pkgutil.resolve_name(self.run)
        except Exception as error:
            raise TidingsError(f"the worker {self.name} ({self.run}) cannot be loaded: {error!r}") from error
        if not (isinstance(found, type) and issubclass(found, ProcWorker)):
            raise TidingsError(f"the worker {self.name} ({self.run}) is no subclass of ProcWorker")
        return found


def extensions(tables: Sequence[Json], folder: Path) -> list[Extension]:
    """The installed ones, and those in the config, whose files are named from its `folder`."""
    found = {entry.name: Extension(entry.name, entry.value) for entry in entry_points(group="tidings.workers")}
    try:
        configured = msgspec.convert(tables, list[Extension])
    except msgspec.ValidationError as error:
        raise UsageError(f"[[worker]]: {error}") from None
    for each in configured:
        if ".py:" in each.run:
            each.run = str(folder / Path(each.run).expanduser())
        each.run = each.run or (found[each.name].run if each.name in found else "")
        if not each.run or sum(other.name == each.name for other in configured) > 1:
            raise UsageError(f'[[worker]] {each.name}: each needs a name of its own, and run = "FILE.py:Class"')
    return list((found | {each.name: each for each in configured}).values())


class Supervisor(TimerProcWorker):
    """Keeps an extension's process running, on one server at a time. One that keeps dying is restarted less often."""

    interval = 0.2

    def __init__(self, extension: Extension, environment: Mapping[str, str], store: Store, holder: str) -> None:
        super().__init__(f"worker {extension.name}")
        self._extension = extension
        self._environment = environment
        self._duty = Duty(store, self.name, holder)
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._pause = 0.0

    def main_func(self) -> None:
        if self._process and (status := self._process.poll()) is not None:
            lived = time.monotonic() - self._started
            self._pause = min(2 * self._pause or 0.5, _LONGEST_PAUSE) if lived < _LONGEST_PAUSE else 0
            log.warning("%s ended with status %d; starting it again", self.name, status)
            self.teardown()
            self._started = time.monotonic()
        if not self._duty.is_mine():
            self.teardown()
        elif not self._process and time.monotonic() >= self._started + self._pause:
            command = [sys.executable, "-P", "-m", "tidings", "run-worker", "--", self._extension.name]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, env=self._environment, process_group=0)
            self._started = time.monotonic()

    def teardown(self) -> None:
        """Closing its input asks it to stop. Whatever is left of it after the wait is killed."""
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(self._extension.stop_wait)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run_extension(extension: Extension, store: Store) -> None:
    """Be the supervised process: work until standard input ends, as it also does when the server is killed."""
    inputs = StoredItems(store, f"worker {extension.name}")
    worker = extension.load()(extension.name, extension.config, inputs, NewAddresses(store))

    def stop_with_the_server() -> None:
        while os.read(0, 4096):
            pass
        worker.stop()
        time.sleep(extension.stop_wait)
        os.kill(-os.getpid() if os.getpgrp() == os.getpid() else os.getpid(), signal.SIGKILL)

    threading.Thread(target=stop_with_the_server, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=worker.stop).start())
    try:
        worker.run()
    finally:
        inputs.save()
