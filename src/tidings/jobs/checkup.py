"""What `tidings doctor` looks at. Each check says what it found, or raises what is wrong. None polls a source."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tidings.errors import TidingsError
from tidings.fetching import registry
from tidings.folders import private_folder
from tidings.jobs.alarms import OVERDUE_SECONDS
from tidings.jobs.bug_detection import find_bug
from tidings.jobs.extensions import Extension
from tidings.model import SourceStatus
from tidings.store import Store, following, sources
lazy from tidings.jobs.cluster import Cluster
lazy from tidings.outputs.index import KINDS, SearchEngine
lazy from tidings.outputs.index.writer import follower_of

_OLDEST_GIT = (2, 31)
_LEAST_FREE_BYTES = 500 << 20


def folder(path: Path) -> str:
    free = shutil.disk_usage(private_folder(path)).free
    if free < _LEAST_FREE_BYTES:
        raise TidingsError(f"only {free >> 20} MB are free for {path}")
    return f"{path}, with {free / 2**30:,.1f} GB free"


def git() -> str:
    if not shutil.which("git"):
        raise TidingsError("it is not installed; install it with your system's package manager")
    version = re.findall(r"\d+", subprocess.check_output(["git", "--version"], text=True))[:2]
    if tuple(map(int, version)) < _OLDEST_GIT:
        raise TidingsError(
            f"version {'.'.join(version)} is too old; install {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later"
        )
    return f"version {'.'.join(version)}"


def database(store: Store) -> str:
    with store.writing() as db:
        statuses = sources.statuses(db)
    if not store.is_shared:
        with store.reading() as db:
            if (verdict := db.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                raise TidingsError(f"{store.name} is damaged ({verdict}); restore a backup")
    return f"{store.name}, with {len(statuses):,} sources and {sum(each.events for each in statuses):,} events"


def of_sources(store: Store) -> dict[str, Callable[[], str]]:
    with store.reading() as db:
        return {status.source.name: partial(_source, store, status) for status in sources.statuses(db)}


def _source(store: Store, status: SourceStatus) -> str:
    with store.reading() as db:
        secrets = sources.stored_secrets(db, status.source.name)
    backend = registry.load(status.source.type)(**status.source.options | store.vault.open(secrets))
    backend.validate()
    if status.health == "failing":
        raise TidingsError(f"{'it has given up' if status.halt else 'its last poll failed'}: {status.message}")
    with store.reading() as db:  # a rebuild may have set items aside since the last poll
        source_id, error_streak = sources.get_id_and_error_streak(db, status.source.name)
        if message := find_bug(db, source_id, backend, error_streak):
            raise TidingsError(message)
    return status.health + (f", with {status.set_aside:,} records set aside" if status.set_aside else "")


def schedule(store: Store) -> str:
    with store.reading() as db:
        waiting = [status for status in sources.statuses(db) if status.waits_in]
    late = {each.waits_in for each in waiting if time.time() - each.next_poll > max(OVERDUE_SECONDS, each.source.every)}
    # Without a server this is as it should be, so it is told and not failed.
    return f"{len(waiting):,} sources are due" + "".join(f"; no server or worker is taking {queue}" for queue in late)


def extension(worker: Extension) -> str:
    return f"{worker.load().__name__} loads"


def redis(cluster: Cluster | None) -> str:
    assert cluster
    cluster.ping()
    return f"{cluster.name} answers"


def index(store: Store, engine: SearchEngine | None) -> str:
    assert engine
    with store.reading() as db:
        lags, refusals = following.lags(db), following.refusals(db)
    remarks = []
    for kind in KINDS:
        if (current := engine.current(kind)) is None:
            remarks.append(f"{engine.alias(kind)} is yet to be made")
        elif (name := follower_of(engine, kind, current.uuid)) not in lags:
            raise TidingsError(f"{current.name} was not written from this store; `tidings reindex` replaces it")
        elif name in refusals:
            count, reason = refusals[name]
            raise TidingsError(
                f"{current.name} turned down {count:,} documents ({reason}); mend the mapping and reindex"
            )
        else:
            remarks.append(f"{current.name} is {lags[name]:,} behind")
    return "; ".join(remarks)
