"""Adding, editing and steering sources over HTTP."""

from asyncio import to_thread
from typing import Annotated

import msgspec
from litestar import delete, get, patch, post
from litestar.exceptions import HTTPException
from litestar.params import FromQuery
from msgspec import UNSET, Meta, Struct, UnsetType
from sqlalchemy import Connection

from tidings.errors import NoSuchSource, UsageError
from tidings.fetching import registry
from tidings.fetching.options import declared
from tidings.jobs.confinement import Confinement
from tidings.jobs.sources import add_address, edited, remove_source
from tidings.jobs.tasks import Count, Positive, Value
from tidings.jobs.wishes import Wish
from tidings.model import Job, Json, SetAside, Source, SourceStatus
from tidings.store import Store, history, set_aside, sources
from tidings.times import parse_interval
from tidings.web import task_views
from tidings.web.bodies import checked, json_body, name_in_path, taking
from tidings.web.visit import Visit

_SET_ASIDE_SHOWN = 100

Interval = Annotated[str, Meta(description="Such as 30s or 2h.")]
Options = Annotated[dict[str, Value], Meta(description="The retriever's options. Null removes one.")]


class NewSource(Struct, forbid_unknown_fields=True):
    url: str
    type: str | None = None
    name: str | None = None
    project: str | None = None
    every: Interval | None = None
    options: Options = {}


class Edit(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    project: str | UnsetType | None = UNSET
    every: Interval | None = None
    options: Options = {}
    max_retries: Count | UnsetType | None = UNSET
    max_age: Positive | UnsetType | None = UNSET
    queue: str | UnsetType | None = UNSET
    paused: bool | None = None
    poll_now: bool = False


class Details(Struct):
    status: SourceStatus
    jobs: list[Job]
    set_aside: list[SetAside]


@get("/sources", summary="The sources, and how each is doing")
async def list_sources(request: Visit) -> dict[str, list[SourceStatus]]:
    return {"sources": await request.site.reader.read(sources.statuses)}


@post("/sources", summary="Add what an address stands for, as `tidings add` does", operation_class=taking(NewSource))
async def add_sources(request: Visit) -> dict[str, list[Source]]:
    new = checked(await json_body(request), NewSource)
    wish = Wish(new.url, new.type, new.name, new.project, _seconds(new.every), new.options)
    added = await to_thread(add_address, request.site.store, wish, request.confinement())
    return {"sources": [source for source, _ in added]}


@get("/sources/{name:path}", summary="A source with its latest jobs, and the records that it set aside")
async def show_source(request: Visit) -> Details:
    return await request.site.reader.read(_details, name_in_path(request))


@patch("/sources/{name:path}", summary="Edit, pause, resume or poll a source", operation_class=taking(Edit))
async def change_source(request: Visit) -> SourceStatus:
    edit = checked(await json_body(request), Edit)
    return await to_thread(_change, request.site.store, name_in_path(request), edit, request.confinement())


@delete("/sources/{name:path}", summary="Remove a source")
async def drop_source(request: Visit, purge: FromQuery[bool] = False) -> None:
    await to_thread(remove_source, request.site.store, name_in_path(request), purge=purge)


@get("/retrievers", summary="The types of source, with the options that can be set over HTTP", sync_to_thread=True)
def list_retrievers() -> dict[str, list[Json]]:
    return {
        "retrievers": [
            {
                "type": name,
                "description": retriever.__doc__,
                "categories": retriever.categories,
                "options": [
                    {
                        field: getattr(option, field)
                        for field in ("name", "description", "required", "secret", "choices", "default")
                    }
                    | {"kind": option.kind.__name__}
                    for option in declared(retriever.options_type).values()
                    if not (option.fetch_only or option.trusted)
                ],
            }
            for name, retriever in sorted(registry.most_specific_first())
        ]
    }


def _seconds(every: str | None) -> float | None:
    try:
        return parse_interval(every) if every else None
    except UsageError as error:
        raise UsageError(f"every: {error}") from None


def _details(db: Connection, name: str) -> Details:
    for status in sources.statuses(db, name):
        jobs = history.of_source(db, name)
        for job in jobs:
            job.journal.log = task_views.log_of(job)
        return Details(status, jobs, set_aside.list_records(db, name, _SET_ASIDE_SHOWN))
    raise NoSuchSource(name)


def _change(store: Store, name: str, edit: Edit, confinement: Confinement) -> SourceStatus:
    given = {field: value for field, value in msgspec.structs.asdict(edit).items() if value is not UNSET}
    schedule = {field: given[field] for field in given.keys() & {"max_retries", "max_age", "queue"}}
    with store.reading() as db:
        old = sources.named(db, name)
    if old is None:
        raise NoSuchSource(name)
    new = msgspec.structs.replace(
        old,
        project=given.get("project", old.project),
        every=_seconds(edit.every) or old.every,
        schedule=msgspec.structs.replace(old.schedule, **schedule),
    )
    changed = edited(store, new, edit.options, confinement) if new != old or edit.options else None
    with store.writing() as db:
        if sources.named(db, name) != old:
            raise HTTPException("the source was changed meanwhile; try again", status_code=409)
        if changed:
            changed.save(db)
        if edit.paused is not None:
            (sources.pause if edit.paused else sources.resume)(db, name)
        if edit.poll_now:
            sources.poll_now(db, name)
        return sources.statuses(db, name)[0]


ROUTES = [list_sources, add_sources, show_source, change_source, drop_source, list_retrievers]
