"""The data folder, scratch folders, and locks on what is in them."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
lazy from shutil import rmtree
lazy from tempfile import mkdtemp

lazy from platformdirs import user_data_path


def default_data_folder() -> Path:
    if chosen := os.environ.get("TIDINGS_DATA"):
        return Path(chosen).expanduser().absolute()
    return user_data_path("tidings")


def this_machine() -> str:
    """Whose files local paths name. A container that gets a new host name each time can set TIDINGS_MACHINE."""
    return os.environ.get("TIDINGS_MACHINE") or os.uname().nodename


def private_folder(path: Path) -> Path:
    """Make sure that `path` is a folder which only its owner can enter."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = path.stat()
    if status.st_mode & 0o077 and status.st_uid == os.getuid() and not status.st_mode & 0o1000:
        path.chmod(0o700)  # but never a sticky folder: those are shared on purpose
    return path


def try_lock(path: Path) -> IO[bytes] | None:
    """Lock `path` until the returned file is closed or the process dies. None if someone else holds it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that goes when the block ends or, if this process is killed, when the next one is asked for."""
    draft = Path(mkdtemp(prefix="tidings-"))
    for other in draft.parent.glob("tidings-*.scratch"):
        with suppress(OSError):  # it has just gone
            if other.lstat().st_uid == os.getuid() and (abandoned := try_lock(other / "lock")):
                with abandoned:
                    rmtree(other)
    folder = draft
    try:
        with (draft / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            folder = draft.rename(draft.with_suffix(".scratch"))  # only now, or it would look abandoned
            yield private_folder(folder / "files")
    finally:
        rmtree(folder, ignore_errors=True)
