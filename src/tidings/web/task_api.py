"""King Arthur's routes. A task is a source."""

import time
from asyncio import to_thread
from collections.abc import Callable
from typing import Annotated

from litestar import MediaType, get, post
from litestar.exceptions import NotFoundException
from msgspec import Meta, Struct
from sqlalchemy import Connection

from tidings.errors import NoSuchSource
from tidings.jobs.sources import remove_source
from tidings.jobs.tasks import Task, add_tasks
from tidings.model import Json
from tidings.store import Store, history, sources
from tidings.web import task_views
from tidings.web.bodies import checked, json_body, name_in_path, taking
from tidings.web.visit import Visit

MAX_BODY_BYTES = 32 << 20  # an old King Arthur lists every job that it ever ran
MAX_TASKS = 20_000  # they are added in one transaction, which must end before leases run out


class Tasks(Struct, forbid_unknown_fields=True):
    tasks: Annotated[list[Task], Meta(max_length=MAX_TASKS)]


class TaskId(Struct):
    task_id: str


class TaskIds(Struct):
    tasks: Annotated[list[TaskId], Meta(max_length=MAX_TASKS)]


@post(
    "/add",
    status_code=200,
    media_type=MediaType.TEXT,
    summary="Add tasks: all, or none",
    operation_class=taking(Tasks, Task),
    request_max_body_size=MAX_BODY_BYTES,
)
async def add(request: Visit) -> str:
    body = await json_body(request)
    tasks = checked(body, Tasks).tasks if _is_wrapped(body) else [checked(body, Task)]
    await to_thread(add_tasks, request.site.store, tasks, request.confinement(), time.time())
    return "Tasks added"


@post(
    "/remove",
    status_code=200,
    summary="Remove tasks and stop their jobs",
    operation_class=taking(TaskIds, TaskId),
    request_max_body_size=MAX_BODY_BYTES,
)
async def remove(request: Visit) -> dict[str, dict[str, bool]]:
    return await _for_each(request, _remove)


@post(
    "/reschedule",
    status_code=200,
    summary="Try failed tasks again",
    operation_class=taking(TaskIds, TaskId),
    request_max_body_size=MAX_BODY_BYTES,
)
async def reschedule(request: Visit) -> dict[str, dict[str, bool]]:
    return await _for_each(request, _reschedule)


@get("/tasks", summary="All tasks")
async def list_tasks(request: Visit) -> dict[str, list[Json]]:
    return {"tasks": await request.site.reader.read(_tasks)}


@get("/task/{task_id:path}", summary="A task with its latest jobs")
async def show_task(request: Visit) -> Json:
    return await request.site.reader.read(_task, name_in_path(request))


@get("/job/{job_id:str}", summary="A job with its result and its log")
async def show_job(request: Visit) -> Json:
    if job := await request.site.reader.read(history.by_id, name_in_path(request)):
        return task_views.job(job)
    raise NotFoundException("job_id: there is no such job; only a task's latest jobs are kept")


def _is_wrapped(body: object) -> bool:
    return isinstance(body, dict) and "tasks" in body


async def _for_each(request: Visit, act: Callable[[Store, str], bool]) -> dict[str, dict[str, bool]]:
    body = await json_body(request)
    tasks = checked(body, TaskIds).tasks if _is_wrapped(body) else [checked(body, TaskId)]
    names = dict.fromkeys(task.task_id for task in tasks)
    return {"tasks": await to_thread(lambda: {name: act(request.site.store, name) for name in names})}


def _remove(store: Store, name: str) -> bool:
    with store.reading() as db:
        exists = sources.named(db, name) is not None
    if exists:
        remove_source(store, name)
    return exists


def _reschedule(store: Store, name: str) -> bool:
    with store.writing() as db:
        has_failed = any(status.halt == "failed" for status in sources.statuses(db, name))
        if has_failed:
            sources.resume(db, name)
    return has_failed


def _tasks(db: Connection) -> list[Json]:
    ids = history.ids(db)
    return [
        task_views.task(status, [{"job_id": job, "job_number": number} for job, number in ids[status.source.name]])
        for status in sources.statuses(db)
    ]


def _task(db: Connection, name: str) -> Json:
    for status in sources.statuses(db, name):
        return task_views.task(status, [task_views.job_in_task(job) for job in history.of_source(db, name)])
    raise NoSuchSource(name)


ROUTES = [add, remove, reschedule, list_tasks, show_task, show_job]
