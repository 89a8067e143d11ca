"""When to poll what. These decisions do no I/O and are told the time."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tidings.model import Halt, Outcome, Schedule
from tidings.store.leases import Candidate

MAX_JOBS = 96
# First reads are long and retries often hang, so neither may take the room of ordinary polls.
MAX_JOBS_IN_QUEUE = {"create": 32, "retry": 16, "update": MAX_JOBS}
# Only young jobs count against these. One that turns out slow makes way for the next.
MAX_YOUNG = 16
MAX_YOUNG_FOR_HOST = 4
YOUNG_SECONDS = 1.0

FIRST_RETRY_SECONDS = 10.0
SLOWEST_RETRY_SECONDS = 3600.0


def admit(waiting: Iterable[Candidate], running: Sequence[tuple[Candidate, float]]) -> list[Candidate]:
    """Which sources to start now, given those that are running and for how many seconds."""
    in_queue = Counter(candidate.queue for candidate, _ in running)
    in_queue_for_host = Counter((candidate.queue, candidate.host) for candidate, _ in running)
    young = Counter(candidate.host for candidate, age in running if age < YOUNG_SECONDS)
    room = min(MAX_JOBS - len(running), MAX_YOUNG - young.total())
    admitted: list[Candidate] = []
    for candidate in sorted(waiting, key=lambda each: each.queue != "update"):
        if len(admitted) >= room:
            break
        queue, host = candidate.queue, candidate.host
        places = MAX_JOBS_IN_QUEUE.get(queue, MAX_JOBS_IN_QUEUE["create"])
        if (
            in_queue[queue] < places
            and in_queue_for_host[queue, host] < places // 2  # the host may have gone silent
            and young[host] < MAX_YOUNG_FOR_HOST
        ):
            in_queue[queue] += 1
            in_queue_for_host[queue, host] += 1
            young[host] += 1
            admitted.append(candidate)
    return admitted


def delay_after(outcome: Outcome, every: float, earlier_failures: int, now: float) -> float:
    """Seconds until a source's next job. A failing source is retried soon, then less often."""
    if outcome.resume_at is not None:
        return max(outcome.resume_at - now, 0)
    if outcome.status == "failed":
        every = max(every, 1)
        slowest = max(every, min(10 * every, SLOWEST_RETRY_SECONDS))
        return min(min(every, FIRST_RETRY_SECONDS) * 2.0 ** min(earlier_failures, 30), slowest)
    return every if outcome.status == "finished" else 0


def halt_after(outcome: Outcome, schedule: Schedule, earlier_failures: int, earlier_jobs: int) -> Halt | None:
    """Whether this was a source's last job. Only a schedule that says so ever makes it one."""
    if outcome.status == "failed" and schedule.max_retries is not None:
        return "failed" if earlier_failures + 1 >= schedule.max_retries else None
    last = 1 if schedule.replay_since is not None else schedule.max_age
    return "completed" if outcome.status == "finished" and last and earlier_jobs + 1 >= last else None
