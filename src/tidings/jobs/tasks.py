"""King Arthur's tasks, as sources."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tidings.errors import NameTaken, TidingsError, UsageError
from tidings.fetching import registry
from tidings.fetching.options import by_proper_name, declared
from tidings.jobs.confinement import Confinement
from tidings.jobs.settings import Draft, draft
from tidings.model import Json, Schedule, Source
from tidings.store import Store, sources
from tidings.times import parse_time

Value = str | int | float | bool | list[str | int] | None
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Name = Annotated[str, Meta(pattern=r"\S")]

# King Arthur notes its progress among the arguments. That speaks of its own index, and this store starts empty.
_PROGRESS = frozenset({"next_from_date", "next_offset"})


class Scheduling(Struct, forbid_unknown_fields=True):
    delay: Annotated[float, Meta(ge=0, le=3650 * 86400, description="Seconds from one job's end to the next.")] = 10
    max_retries: Annotated[Count, Meta(description="Give up once this many jobs in a row have failed.")] | None = None
    max_age: Annotated[Positive, Meta(description="Complete after this many jobs.")] | None = None
    queue: str | None = None
    start_after: Annotated[str | Count, Meta(description="A time, or seconds from now.")] | None = None


class Archiving(Struct, forbid_unknown_fields=True):
    fetch_from_archive: bool | None = None
    archived_after: str | None = None
    archive_path: str | None = None


class Task(Struct, forbid_unknown_fields=True):
    task_id: Name
    backend: Name
    category: Name
    backend_args: dict[str, Value]
    archive: Archiving | None = None
    scheduler: Scheduling | None = None
    project: str | None = None
    # A task as /tasks shows it can be posted as it is.
    archiving_cfg: Archiving | None = None
    scheduling_cfg: Scheduling | None = None
    status: Any = None
    age: Any = None
    num_failures: Any = None
    jobs: Any = None
    created_on: Any = None


def add_tasks(store: Store, tasks: Sequence[Task], confinement: Confinement, now: float) -> None:
    """Add all of them, or none."""
    checked = []
    for task in tasks:
        with _blaming(f"task {task.task_id!r}"):
            scheduling = task.scheduler or task.scheduling_cfg or Scheduling()
            checked.append((_drafted(store, task, scheduling, confinement), _start(scheduling, now)))
    with store.writing() as db:
        for each, start in checked:
            if sources.named(db, each.source.name):
                raise NameTaken(f"task_id: there is already a task {each.source.name!r}")
            each.save(db)
            if start is not None:
                sources.start_after(db, each.source.name, start)


def _drafted(store: Store, task: Task, scheduling: Scheduling, confinement: Confinement) -> Draft:
    with _blaming("backend"):
        options = registry.load(task.backend).options_type
    with _blaming("archive"):
        archiving = task.archive or task.archiving_cfg or Archiving()
        replay_since = _replay_since(archiving)
    with _blaming("backend_args"):
        # An argument that is null says nothing, and Perceval's `archive` is one that JSON can give in no other way.
        stated = {name: value for name, value in task.backend_args.items() if value is not None}
        given = by_proper_name(options, {name: value for name, value in stated.items() if name not in _PROGRESS})
    unused: Json = {
        "backend_args": {
            name: value
            for name, value in given.items()
            if (each := declared(options)[name]).fetch_only and not each.secret
        },
        "archive": None if archiving == Archiving() else msgspec.to_builtins(archiving),
    }
    schedule = Schedule(
        max_retries=scheduling.max_retries,
        max_age=scheduling.max_age,
        queue=scheduling.queue,
        replay_since=replay_since,
        unused=unused,
    )
    base = Source(
        name=task.task_id,
        type=task.backend.lower(),
        url="",
        project=task.project,
        every=scheduling.delay,
        schedule=schedule,
    )
    made = draft(store, base, given | {"category": task.category}, confinement=confinement)
    required = [name for name, option in declared(options).items() if option.required]
    field = next((name for name in required if made.source.options.get(name) == made.source.url), "backend_args")
    confinement.admit_address(field, made.source.url)
    made.backend.validate()
    return made


def _replay_since(archiving: Archiving) -> float | None:
    if archiving.fetch_from_archive is None and archiving != Archiving():
        raise UsageError("fetch_from_archive is required")
    since = parse_time(archiving.archived_after).timestamp() if archiving.archived_after else 0.0
    return since if archiving.fetch_from_archive else None


def _start(scheduling: Scheduling, now: float) -> float | None:
    after = scheduling.start_after
    with _blaming("scheduler.start_after"):
        return None if after is None else parse_time(after).timestamp() if isinstance(after, str) else now + after


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except TidingsError as error:
        error.args = (f"{field}: {error}",)
        raise
