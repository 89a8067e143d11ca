"""Base classes for work that goes on until it is told to stop: Tidings' own, and that of extensions."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from queue import Empty
from typing import Any, Protocol

log = logging.getLogger(__name__)

_PAUSES_AFTER_ERRORS = (0.5, 1.0, 2.0, 5.0)


class Inputs(Protocol):
    """The reading end of a queue, as `queue.Queue` has it."""

    def get(self, *, timeout: float) -> Any:
        """The next thing, or `queue.Empty` once the time is up."""

    def task_done(self) -> None:
        """Say that the last thing has been dealt with."""


class Outputs(Protocol):
    def put(self, thing: Any, /) -> None: ...


class ProcWorker(ABC):
    """Runs `setup`, then `main_func` again and again until it is stopped, then `teardown`.

    An error in `main_func` is logged, and the next turn follows after a pause.
    """

    inputs: Inputs
    outputs: Outputs

    def __init__(
        self,
        name: str,
        config: Mapping[str, Any] | None = None,
        inputs: Inputs | None = None,
        outputs: Outputs | None = None,
    ) -> None:
        self.name = name
        self.config = config or {}
        if inputs is not None:
            self.inputs = inputs
        if outputs is not None:
            self.outputs = outputs
        self.stopping = threading.Event()
        self.last_good_turn = time.monotonic()
        # A daemon, since a read from a silent server cannot be interrupted and must not keep the process alive.
        self._thread = threading.Thread(target=self.run, name=name, daemon=True)

    def setup(self) -> None:
        """Take what the worker needs."""

    @abstractmethod
    def main_func(self, *args: Any, **kwargs: Any) -> None:
        """One turn. It should come back soon after `self.stopping` is set."""

    def teardown(self) -> None:
        """Release what `setup` took."""

    def run(self) -> None:
        """Work in the calling thread."""
        self.setup()
        try:
            errors, last_error = 0, ""
            while not self.stopping.is_set():
                try:
                    self._turn()
                except Exception as error:
                    if (message := f"{error}" or repr(error)) != last_error:
                        log.error("%s: %s", self.name, message, exc_info=log.isEnabledFor(logging.DEBUG))
                    self.stopping.wait(_PAUSES_AFTER_ERRORS[min(errors, len(_PAUSES_AFTER_ERRORS) - 1)])
                    errors, last_error = errors + 1, message
                else:
                    if errors:
                        log.info("%s: working again", self.name)
                    errors, last_error, self.last_good_turn = 0, "", time.monotonic()
                    self._rest()
        finally:
            self.teardown()

    def start(self) -> None:
        """Work in a thread of its own."""
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()

    def join(self, timeout: float | None = None) -> None:
        self._thread.join(timeout)

    def _turn(self) -> None:
        self.main_func()

    def _rest(self) -> None:
        pass


class TimerProcWorker(ProcWorker):
    """Runs `main_func` at once, and again after each `interval` seconds or as soon as it is woken."""

    interval: float = 60

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.interval = float(self.config.get("interval", self.interval))
        self._woken = threading.Event()

    @abstractmethod
    def main_func(self) -> None: ...

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        super().stop()
        self.wake()

    def _rest(self) -> None:
        self._woken.wait(self.interval)
        self._woken.clear()


class QueueProcWorker(ProcWorker):
    """Runs `main_func` on each thing in its input queue. A thing is done once `main_func` has returned."""

    @abstractmethod
    def main_func(self, item: Any) -> None: ...

    def _turn(self) -> None:
        try:
            item = self.inputs.get(timeout=0.5)
        except Empty:
            return
        self.main_func(item)
        self.inputs.task_done()
