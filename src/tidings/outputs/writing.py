"""The base of the workers that pass the logs on to other systems."""

from abc import abstractmethod

from tidings.store import Store
from tidings.store.following import Duty
from tidings.workers import TimerProcWorker


class Writer(TimerProcWorker):
    """It moves its cursor only past what has been delivered, and only one server at a time runs it."""

    interval = 0.3

    def __init__(self, name: str, store: Store, holder: str) -> None:
        super().__init__(name)
        self.store = store
        self._duty = Duty(store, name, holder)

    @abstractmethod
    def deliver(self) -> bool:
        """Deliver the next piece, and say whether there was one."""

    def main_func(self) -> None:
        while not self.stopping.is_set() and self._duty.is_mine() and self.deliver():
            pass
