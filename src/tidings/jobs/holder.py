"""Telling which processes on this machine are alive, so that a dead one's sources are taken over at once."""

import uuid
from contextlib import suppress
from pathlib import Path

from tidings.errors import StoreError
from tidings.folders import private_folder, try_lock
from tidings.store import Store, following, leases


class Holder:
    """This process as a holder of leases. It keeps a file locked, and the system unlocks it when the process dies."""

    def __init__(self, store: Store) -> None:
        self.name = uuid.uuid4().hex
        self._store = store
        self._folder = private_folder(store.folder / "running")
        # It gets its name only once it is locked, or another process could take it for a dead one's.
        draft = self._folder / self.name
        self._lock = try_lock(draft)
        self._path = draft.rename(draft.with_suffix(".lock"))

    def release_the_dead(self) -> None:
        for path in self._folder.glob("*.lock"):
            if path != self._path and (lock := try_lock(path)):
                with lock:
                    self._release(path)

    def others_are_running(self) -> bool:
        self.release_the_dead()
        return any(path != self._path for path in self._folder.glob("*.lock"))

    def close(self) -> None:
        with suppress(StoreError):  # then the next process here does it, or the leases run out
            self._release(self._path)
        if self._lock:
            self._lock.close()

    def _release(self, path: Path) -> None:
        with self._store.writing() as db:
            leases.release(db, path.stem, died=path != self._path)
            following.release_duties(db, path.stem)
        path.unlink(missing_ok=True)
