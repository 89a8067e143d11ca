"""Running a plan. Threads download and extract side by side, and only the poll's own thread touches its memory."""

import logging
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import date
from email.utils import parsedate_to_datetime

from msgspec import structs

from tidings.credentials import without_credentials
from tidings.errors import Blocked, SourceError
from tidings.fetching import pacing
from tidings.fetching.client import Validators
from tidings.fetching.parallel import CORES
from tidings.model import RecordError, Recovered, SetAside, Step
from tidings.retrievers.documents import keeping
from tidings.retrievers.documents.asking import Answer, Asker, File, Present
from tidings.retrievers.documents.client import NoRobots
from tidings.retrievers.documents.extraction import ExtractionError
from tidings.retrievers.documents.failures import Failures
from tidings.retrievers.documents.places import Place, day_of, is_the_parliaments, midnight
from tidings.retrievers.documents.planning import Planner, Task
from tidings.retrievers.documents.rule import extension
from tidings.retrievers.documents.rules import Entry
from tidings.retrievers.documents.schedule import Visit
from tidings.retrievers.documents.versions import Download
lazy from tidings.retrievers.documents import Documents, Round

log = logging.getLogger(__name__)

UNDER_WAY = pacing.PARALLEL_REQUESTS + 2 * CORES
# A long backlog gives way this often to what has fallen due meanwhile.
BACKLOG_SECONDS = 1800.0

_LOOK_UP_SECONDS = 0.2
_TOLD_SET_ASIDE = 10


class Crawl:
    def __init__(self, backend: Documents, entries: Sequence[Entry], probe: Entry, checkpoint: Round) -> None:
        self._backend = backend
        self._options = backend.options
        self._entries, self._probe_entry = entries, probe
        self._started = time.monotonic()
        self._checkpoint = checkpoint
        # Its threads have a signal of their own, since they must also stop when the caller merely stops reading.
        self._context = replace(backend.context, stop=threading.Event())
        self._asker = Asker(self._options, self._context)
        self._plan(backend.context.now)
        self._halt: Exception | None = None
        self._failures = Failures()
        self._told = 0

    def steps(self) -> Iterator[Step]:
        while True:
            yield from self._run(self._planner.tasks())
            yield from self._run(self._planner.second_thoughts())
            if self._halt or not self._gives_way():
                break
            self._plan(self._backend.context.now + time.monotonic() - self._started)
        yield from self._ending()

    def _plan(self, now: float) -> None:
        """The ledger knows what is done, so a new plan goes on where the last one stopped."""
        self._now = now
        self._backlog_since: float | None = None
        self._planner = Planner(
            self._entries,
            self._probe_entry,
            self._options,
            replace(self._backend.context, now=now),
            self._asker.open_data,
            began=self._checkpoint.began,
            round=self._checkpoint.number,
        )

    def _gives_way(self) -> bool:
        return self._backlog_since is not None and time.monotonic() - self._backlog_since > BACKLOG_SECONDS

    def _run(self, tasks: Iterator[Task]) -> Iterator[Step]:
        """Do these tasks, and those that their answers lead to."""
        self._plans = deque([tasks])
        running: dict[Future[Answer], Task] = {}
        done: set[Future[Answer]] = set()
        with ThreadPoolExecutor(UNDER_WAY, thread_name_prefix="documents") as pool:
            try:
                while True:
                    while len(running) < UNDER_WAY and (task := self._next()):
                        running[pool.submit(self._asker.ask, task)] = task
                    if not running:
                        break
                    was_busy, done = bool(done), wait(running, _LOOK_UP_SECONDS, FIRST_COMPLETED).done
                    for future in done:
                        yield from self._settle(running.pop(future), future)
                    if done or was_busy:  # so that nothing stays uncommitted through a long wait
                        yield self._checkpoint
                    self._backend.context.sleep(0)
            except BaseException:
                self._context.stop.set()
                raise

    def _next(self) -> Task | None:
        """None once the crawl must halt or give way. What is under way then is still stored."""
        while self._plans and not (self._halt or self._gives_way()):
            try:
                for task in self._plans[0]:
                    if not self._failures.is_given_up(task.place.url):
                        # Without a store nothing is remembered, so a new plan would start over.
                        if not (self._backlog_since or self._context.patient) and self._planner.is_backlog(task):
                            self._backlog_since = time.monotonic()
                        return task
            except Exception as error:
                self._halt = error
            self._plans.popleft()
        return None

    def _ending(self) -> Iterator[Step]:
        faults = self._planner.places.faults
        for fault in faults.values():
            yield self._report(fault)
        if not self._halt:
            yield from (Recovered(f"rule {name}") for name in self._checkpoint.faulty if name not in faults)
            yield structs.replace(self._checkpoint, faulty=tuple(faults))
        if self._halt and not isinstance(self._halt, SourceError):
            raise self._halt
        failure = self._failures.worst or self._halt
        if not failure and (place := self._planner.still_blocked):  # not asking is no success
            failure = Blocked(f"{place.url} was blocked by a bot check; ask its operator to admit Tidings")
        if isinstance(failure, Blocked) and is_the_parliaments(self._options.url) and not self._options.open_data:
            raise Blocked(f"{failure}, or use the Parliament's API with --set open_data=true")
        if failure:
            more = self._failures.documents - 1
            raise type(failure)(
                f"{failure} (and {more:,} more; they will be asked again)" if more > 0 else str(failure)
            )

    def _settle(self, task: Task, future: Future[Answer]) -> Iterator[Step]:
        place, old = task.place, task.visit or Visit(checked=0)
        where = without_credentials(place.url) + ("" if task.is_probe else f" ({place.entry.rule.name})")
        visit = structs.replace(
            old, checked=self._now, round=self._checkpoint.number, failed_with=None, is_blocked=False
        )
        wanting_since = old.wanting_since or self._now
        try:
            answer = future.result()
            if isinstance(answer, File):
                visit = yield from self._keep(place, answer, visit)
        except SourceError as error:
            self._failures.note(place.url, error)
            if isinstance(error, NoRobots):
                return
            yield self._report(
                RecordError(where, str(error), error.is_bug)
                if isinstance(error, ExtractionError)
                else SetAside(where, str(error))
            )
            failed_with, is_blocked = place.entry.code_version, isinstance(error, Blocked)
            visit = structs.replace(visit, wanting_since=wanting_since, failed_with=failed_with, is_blocked=is_blocked)
        except Exception as error:
            self._halt = self._halt or error
            return
        else:
            self._failures.note_success(place.url)
            if old.failed_with:
                yield Recovered(where)
            if isinstance(answer, Present):
                visit = structs.replace(visit, validators=answer.validators)
            visit = structs.replace(
                visit, found=old.found or bool(answer), wanting_since=None if answer else wanting_since
            )
            if answer:
                self._plans.appendleft(iter(task.if_found()))
        self._planner.ledger.put(place.page, place.url, visit)

    def _keep(self, place: Place, file: File, visit: Visit) -> Generator[Step, None, Visit]:
        day, is_stated = (place.first, False) if place.number is None else self._date_of(place, file)
        dated = visit.dated or (None if place.number is None else midnight(day))
        if is_stated and not visit.digest and not self._planner.wants(day):
            return structs.replace(visit, dated=midnight(day))
        rule = place.entry.rule
        download = Download(
            rule=rule.name,
            language=rule.language,
            format=extension(rule),
            requested_url=without_credentials(place.url),
            url=file.reply.url,
            date=day,
            number=place.number,
            time=self._now,
            sha256=file.sha256,
            size=len(file.reply.body),
            charset=file.charset,
        )
        if item := keeping.new_version(self._backend, place.entry, download, file.reply.body, file.extracted):
            yield item
            if visit.found or visit.wanting_since:  # it has just appeared or changed, whatever its date
                dated = max(self._now, midnight(day))
        return structs.replace(visit, dated=dated, digest=file.sha256, validators=Validators.of(file.reply))

    def _date_of(self, place: Place, file: File) -> tuple[date, bool]:
        """A numbered document's date, and whether it says so itself. One that belies its address is not believed."""

        def fits(day: date) -> bool:
            return self._planner.places.url(place.entry, day, place.number) == place.url

        with suppress(ValueError):
            if fits(day := date.fromisoformat((file.published or "")[:10])):
                return day, True
        with suppress(ValueError):
            if fits(day := parsedate_to_datetime(file.reply.headers.get("last-modified", "")).date()):
                return day, False
        return min(place.last, day_of(self._now)), False

    def _report(self, record: SetAside) -> SetAside:
        self._told += 1
        if self._told <= _TOLD_SET_ASIDE and not self._context.patient:  # without a store, the caller tells
            log.warning("Set aside %s: %s", record.where, record.reason)
        return record
