"""Heavy Python work on all cores, in processes that are started on demand and that all polls share.

A piece of work that raises, hangs, crashes or takes too much memory gives a `Failure`, and costs no other piece.
"""

import os
import pickle
import queue
import select
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from tidings.errors import TidingsError
from tidings.fetching.context import Context
from tidings.fetching.parallel import CORES
from tidings.fetching.programs import watched

IDLE_SECONDS = 5.0
_CHECK_SECONDS = 0.1
_MOST_STRETCH = 10  # of a time limit, on a busy machine
_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


@dataclass(frozen=True)
class Failure:
    """Why a piece has no result. An `error` is an exception, and the only kind that is sure to happen again."""

    kind: Literal["error", "time", "memory", "crash", "kill"]
    reason: str


def in_order[Piece, Result](
    function: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    context: Context,
    *,
    seconds: float = 60,
    memory: int = 1 << 30,
    reach: int = 2 * CORES,
) -> Generator[Result | Failure]:
    """Like `map`, taking up to `reach` pieces ahead. `seconds` and bytes of `memory` are the limits of each piece.

    The function, or a `partial` of it, must be importable. A piece may be tried twice, and gets longer on a busy
    machine. Closing the generator or stopping the poll ends the work that is under way.
    """
    ahead: deque[Callable[[], Result | Failure]] = deque()
    with starting(function, context, seconds=seconds, memory=memory) as start:
        for piece in pieces:
            ahead.append(start(piece))
            if len(ahead) > reach:
                yield ahead.popleft()()
        while ahead:
            yield ahead.popleft()()


@contextmanager
def starting[Piece, Result](
    function: Callable[[Piece], Result], context: Context, *, seconds: float, memory: int
) -> Iterator[Callable[[Piece], Callable[[], Result | Failure]]]:
    """For callers who set their own pace: a function that starts a piece, and gives one that waits for its result."""
    abandoned, environment = threading.Event(), _environment()

    def start(piece: Piece) -> Callable[[], Result | Failure]:
        task = _Task(pickle.dumps((function, piece)), seconds, memory, environment, abandoned)
        _pool.submit(task)
        return partial(_awaited, task.future, context)

    try:
        yield start
    finally:
        abandoned.set()


def _awaited[Result](future: Future[Result], context: Context) -> Result:
    while True:
        context.sleep(0)
        with suppress(TimeoutError):
            return future.result(_CHECK_SECONDS)


@dataclass(frozen=True)
class _Task:
    call: bytes
    seconds: float
    memory: int
    environment: dict[str, str]
    abandoned: threading.Event
    future: Future[Any] = field(default_factory=Future)


class _Process:
    """A fresh interpreter: a fork of a threaded process can deadlock, and multiprocessing would rerun `__main__`."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        lifeline, self._lifeline = os.pipe()
        script = Path(__file__).with_name("process_main.py")
        try:
            self._process = subprocess.Popen(
                watched([sys.executable, "-P", str(script)], lifeline),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=environment,
                pass_fds=[lifeline],
                start_new_session=True,
            )
        except OSError:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)
        self.ended = False

    def run(self, task: _Task) -> object:
        assert self._process.stdin
        assert self._process.stdout
        watcher, seconds_left = select.poll(), task.seconds
        watcher.register(self._process.stdout, select.POLLIN)
        try:
            pickle.dump((task.memory, task.call), self._process.stdin)
            self._process.stdin.flush()
            while not watcher.poll(_CHECK_SECONDS * 1000):
                # Counted in steps and not by the clock, which runs on while this process is suspended.
                seconds_left -= _CHECK_SECONDS * _share_of_a_core()
                if task.abandoned.is_set() or seconds_left <= 0:
                    self.end()
                    return Failure("time", f"it takes more than {task.seconds:g} s")
            kind, value = pickle.load(self._process.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            status = self.end()
            if -status in _KILLS:
                return Failure("kill", f"it was ended by {signal.Signals(-status).name}")
            return Failure("crash", f"it crashed: {signal.strsignal(-status) if status < 0 else f'status {status}'}")
        if kind == "unloadable":
            raise TidingsError(value)
        if kind == "memory":
            self.end()
        return value if kind == "done" else Failure(kind, value)

    def end(self) -> int:
        """Kill it with all that it has started, and give its exit status."""
        if not self.ended:
            self.ended = True
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(BrokenPipeError), self._process:
                os.close(self._lifeline)
        return self._process.wait()


def _share_of_a_core() -> float:
    """About what a busy process gets at present."""
    load = os.getloadavg()[0] / (os.cpu_count() or 1)
    return 1 / min(max(load, 1), _MOST_STRETCH)


def _may_be_blameless(outcome: object, *, is_used: bool) -> bool:
    """A kill comes from outside, and a used process may have died of what earlier pieces left behind."""
    return isinstance(outcome, Failure) and outcome.kind in (("kill", "memory", "crash") if is_used else ("kill",))


def _environment() -> dict[str, str]:
    """No credentials, and this process's import path less the current folder, which may be anybody's checkout."""
    chosen = {*os.environ.get("PYTHONPATH", "").split(os.pathsep), str(Path(__file__).parents[2])}
    folders = [entry for entry in sys.path if Path(entry).is_absolute() and Path(entry).exists()]
    path = [entry for entry in folders if entry in chosen or not Path(entry).samefile(".")]
    kept = {
        name: value
        for name, value in os.environ.items()
        if name in ("PATH", "LD_LIBRARY_PATH", "TMPDIR") or name.startswith("PYTHON")
    }
    return kept | {"PYTHONPATH": os.pathsep.join(path), "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}


class _Pool:
    """Up to one thread for each core. Each keeps one process busy, and both end when no work comes."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def submit(self, task: _Task) -> None:
        with self._lock:
            self._tasks.put(task)
            self._unfinished += 1
            if self._threads < min(self._unfinished, CORES):
                threading.Thread(target=self._serve, name="processes", daemon=True).start()
                self._threads += 1

    def _next(self) -> _Task | None:
        while True:
            with suppress(queue.Empty):
                return self._tasks.get(timeout=IDLE_SECONDS)
            with self._lock:
                if self._tasks.empty():
                    self._threads -= 1
                    return None

    def _serve(self) -> None:
        process = None
        while task := self._next():
            outcome: object = None
            if process and process.environment != task.environment:
                process.end()
            try:
                for _ in range(2):
                    if task.abandoned.is_set():
                        break
                    is_used = process is not None and not process.ended
                    process = process if process and is_used else _Process(task.environment)
                    outcome = process.run(task)
                    if not _may_be_blameless(outcome, is_used=is_used):
                        break
            except Exception as error:
                task.future.set_exception(error)
            with self._lock:
                self._unfinished -= 1
            if not task.future.done():
                task.future.set_result(outcome)
        if process:
            process.end()


_pool = _Pool()
os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]
