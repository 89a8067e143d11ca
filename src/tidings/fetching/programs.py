"""Running another program for a poll, so that it can be stopped and cannot hang for ever."""

import logging
import math
import os
import select
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from tempfile import TemporaryFile
from typing import NamedTuple

from tidings.errors import TidingsError, Unreachable
from tidings.fetching import parallel
from tidings.fetching.context import Context

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.1
_KEPT_ERROR_BYTES = 8192
_NICENESS = 5


class Finished(NamedTuple):
    status: int
    output: bytes
    errors: str


class LongOutput(Exception):
    """A program printed more than its caller would take."""

    def __init__(self, size: int) -> None:
        self.size = size


def run(
    command: Sequence[str],
    context: Context,
    *,
    environment: Mapping[str, str],
    given: bytes = b"",
    patience: float | None = None,
    most_bytes: float = math.inf,
) -> Finished:
    """Run a command to its end. One that talks to a server gets `patience`: that many seconds of silence end it."""
    log.debug("Running %s", shlex.join(command))
    arguments = [_installed(command[0], environment.get("PATH")), *command[1:]]
    with ExitStack() as stack:
        # Files, not pipes: the program never waits for this process, which is busy with the previous output.
        stdin, stdout = stack.enter_context(TemporaryFile()), stack.enter_context(TemporaryFile())
        stdin.write(given)
        stdin.seek(0)
        lifelines = [stack.enter_context(_lifeline())] if patience else []
        # In a group of its own, it can be ended with all that it starts. A session also has no terminal to prompt at.
        with subprocess.Popen(
            watched(arguments, *lifelines) if patience else arguments,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=environment,
            pass_fds=lifelines,
            start_new_session=bool(patience),
            process_group=None if patience else 0,
        ) as process:
            try:
                if parallel.is_working_ahead():
                    _give_way(process.pid)
                errors = _listen(process, context, patience)
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
        if (size := stdout.seek(0, os.SEEK_END)) > most_bytes:
            raise LongOutput(size)
        stdout.seek(0)
        return Finished(process.returncode, stdout.read(), errors.decode(errors="replace"))


def watched(command: Sequence[str], lifeline: int) -> list[str]:
    """The command, with a watchdog that kills its group if the pipe `lifeline` ends without a line."""
    return ["sh", "-c", f'(read _ </dev/fd/{lifeline} || kill -KILL 0) >/dev/null 2>&1 & exec "$@"', "sh", *command]


@cache
def _installed(program: str, search_path: str | None) -> str:
    if path := shutil.which(program, path=search_path):
        return path
    raise TidingsError(f"{program} is not installed; install it with your system's package manager")


def _give_way(pid: int) -> None:
    """All the work done ahead goes through one interpreter, which must not have to queue behind it for a core."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)


@contextmanager
def _lifeline() -> Iterator[int]:
    """A pipe that gives a line if the block ends, and ends without one if this process is killed.

    A program that talks to a server could outlive a killed Tidings for long, and meet its successor in the mirror.
    """
    theirs, ours = os.pipe()
    try:
        yield theirs
        os.write(ours, b"\n")
    finally:
        os.close(theirs)
        os.close(ours)


def _listen(process: subprocess.Popen[bytes], context: Context, patience: float | None) -> bytes:
    assert process.stderr
    pipe, errors, heard = process.stderr.fileno(), b"", time.monotonic()
    watcher = select.poll()
    watcher.register(pipe, select.POLLIN)
    while True:
        context.sleep(0)
        if watcher.poll(_CHECK_SECONDS * 1000):
            if not (more := os.read(pipe, 65536)):
                return errors
            errors, heard = (errors + more)[-_KEPT_ERROR_BYTES:], time.monotonic()
        elif process.poll() is not None:  # ssh can leave a helper behind that keeps the pipe open
            return errors
        elif patience and time.monotonic() - heard > patience:
            raise Unreachable(f"no answer in {patience:g} s")
