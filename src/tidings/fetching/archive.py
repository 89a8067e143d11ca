"""The raw cache of polls that have no store: one compressed file of JSON lines for each."""

import gzip
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock

import msgspec

from tidings.errors import SourceError
from tidings.folders import private_folder
from tidings.model import RAW_CACHE_BYTES, RAW_CACHE_SECONDS, Exchange, Recording


class FolderArchive:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    @contextmanager
    def record(self, recording: Recording) -> Iterator[Callable[[Exchange], None]]:
        """Keep the replies of one poll, if it has any and runs to its end."""
        name = f"{recording.started:017.6f}-{os.getpid()}"
        unfinished = self._folder(recording.backend, recording.origin) / f"{name}.part"
        file: gzip.GzipFile | None = None
        lock = Lock()

        def add(exchange: Exchange) -> None:
            nonlocal file
            with lock:
                if file is None:
                    private_folder(unfinished.parent)
                    cleanup.callback(unfinished.unlink, missing_ok=True)
                    file = cleanup.enter_context(gzip.GzipFile(unfinished, "wb", compresslevel=1))
                    file.write(msgspec.json.encode(recording) + b"\n")
                file.write(msgspec.json.encode(exchange) + b"\n")

        with ExitStack() as cleanup:
            yield add
            if file is not None:
                file.close()
                unfinished.rename(unfinished.with_name(f"{name}.jsonl.gz"))

    def recordings(self, backend: str, origin: str, since: float) -> Iterator[tuple[Recording, Iterator[Exchange]]]:
        for path in sorted(self._folder(backend, origin).glob("*.jsonl.gz")):
            lines = _lines(path)
            recording = msgspec.json.decode(next(lines), type=Recording)
            if recording.started >= since:
                yield recording, (msgspec.json.decode(line, type=Exchange) for line in lines)

    def prune(self) -> None:
        """Drop the oldest recordings until the rest are within the raw cache's age and size."""
        room, oldest = RAW_CACHE_BYTES, time.time() - RAW_CACHE_SECONDS
        for path in sorted(self.path.glob("*/*"), key=lambda path: path.name, reverse=True):
            with suppress(FileNotFoundError):  # another fetch is pruning too
                status = path.stat()
                room -= status.st_size
                if room < 0 or status.st_mtime < oldest:
                    path.unlink()

    def _folder(self, backend: str, origin: str) -> Path:
        return self.path / f"{backend.lower()}-{hashlib.sha256(os.fsencode(origin)).hexdigest()[:24]}"


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) as file:
            yield from file
    except (OSError, EOFError) as error:
        raise SourceError(f"the recording {path} is damaged: {error}") from None
