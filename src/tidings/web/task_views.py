"""Sources and their jobs, in the shapes that King Arthur shows."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from tidings.fetching import registry
from tidings.model import Job, Json, LogEntry, SourceStatus

_HALTED = {"paused": "PAUSED", "completed": "COMPLETED", "failed": "FAILED"}
_JOB_TIMEOUT = 86400  # what clients expect to read; no job is ever timed out


def task(status: SourceStatus, jobs: Sequence[Json]) -> Json:
    source, schedule = status.source, status.source.schedule
    arguments = schedule.unused.get("backend_args", {}) | source.options
    category = arguments.pop("category", None)
    if category is None and source.type in registry.names():
        category = registry.load(source.type).categories[0]
    is_running = status.progress is not None
    return {
        "task_id": source.name,
        "status": _HALTED.get(status.halt or "")
        if status.halt and not is_running
        else ("RUNNING" if is_running else "ENQUEUED" if status.waits_in else "SCHEDULED"),
        "age": status.age + (is_running or status.waits_in is not None),
        "num_failures": status.failures,
        "jobs": jobs,
        "created_on": status.created_at,
        "backend": source.type,
        "backend_args": arguments,
        "category": category,
        **({"project": source.project} if source.project else {}),
        "archiving_cfg": schedule.unused.get("archive"),
        "scheduling_cfg": {
            "delay": int(source.every) if source.every == int(source.every) else source.every,
            "max_retries": schedule.max_retries,
            "max_age": schedule.max_age,
            "queue": schedule.queue,
        },
    }


def job_in_task(job: Job) -> Json:
    return {"task_id": job.source, **_heading(job), "result": _result(job)}


def job(job: Job) -> Json:
    times = {
        "created_at": job.due_at,
        "enqueued_at": job.due_at,
        "started_at": job.started_at,
        "ended_at": job.ended_at,
    }
    return {
        **_heading(job),
        "job_description": f"Poll {job.source}",
        **{name: time and f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%S.%f}" for name, time in times.items()},
        "timeout": _JOB_TIMEOUT,
        "origin": job.queue,
        "result": _result(job),
        "log": msgspec.to_builtins(log_of(job)),
    }


def log_of(job: Job) -> list[LogEntry]:
    """What the job logged, between a line for its start and one for its end."""
    entries = [LogEntry(job.started_at, f"Started from the queue {job.queue}", "run", logging.INFO), *job.journal.log]
    if job.status != "started":
        summary = f"{job.status.capitalize()} after reading {job.counts.read:,}, of which {job.counts.stored:,} new"
        level = logging.ERROR if job.status == "failed" else logging.INFO
        message = f"{summary}: {job.message}" if job.message else summary
        entries.append(LogEntry(job.ended_at or job.started_at, message, "run", level))
    return entries


def _heading(job: Job) -> Json:
    status = "failed" if job.status == "stopped" else job.status  # King Arthur has no other word for it
    return {"job_id": job.id, "job_number": job.number, "job_status": status}


def _result(job: Job) -> Json | None:
    if job.status != "finished":
        return None
    spans = {"updated_on": job.journal.times, "offset": job.journal.offsets}
    return {
        "job_id": job.id,
        "job_number": job.number,
        "task_id": job.source,
        "fetched": job.counts.read,
        "skipped": job.counts.set_aside,
        "last_uuid": job.journal.last_uuid,
        "extras": None,
        **{
            f"{end}_{name}": span[place] if span else None
            for name, span in spans.items()
            for place, end in enumerate(("min", "max", "last"))
        },
    }
