"""Documents: extraction beside the europarl crawler's libraries, use of the permitted rate, revisits and memory."""

import io
import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from bs4 import BeautifulSoup
from pdfminer.high_level import extract_text

from benchmarks.measuring import TIDINGS, Command, Row, peak_megabytes, run, seconds, side_by_side
from benchmarks.plan import Plan
from tests.support.documents import Publisher, page, pdf
from tests.support.site import Site
from tidings.retrievers.documents import formats, parliament

RATE = 10
LATENCY = 0.15  # longer than the gap between requests, so that one at a time could not keep up

_random = random.Random(1)
_WORDS = ["".join(_random.choices("aeinorstdlm", k=_random.randint(2, 10))) for _ in range(5000)]
_PEERS = {
    "html": ("BeautifulSoup", lambda body: BeautifulSoup(body, "html.parser").get_text(" ")),
    "pdf": ("pdfminer.six", lambda body: extract_text(io.BytesIO(body))),
}


def lines(count: int) -> list[str]:
    return [" ".join(_random.choices(_WORDS, k=12)) for _ in range(count)]


def long_pdf(pages: int) -> bytes:
    return pdf(*("\n".join(lines(50)) for _ in range(pages)))


def extraction(name: str, body: bytes, rounds: int) -> Row:
    format = name.rpartition(".")[2].lower()
    peer, extract = _PEERS[format]
    theirs, ours = partial(extract, body), partial(formats.read, body, formats.Reading(format))
    wanted, got = set(theirs().split()), set(ours()["content"].split())
    remark = f"{len(body) >> 10:,} kB, {len(wanted & got) / max(len(wanted), 1):.0%} of the peer's words"
    return Row(f"Text of {format.upper()}, {name}", *side_by_side(rounds, theirs, ours), remark, peer, target=5)


def source(
    publisher: Publisher, data: Path, format: str, count: int, make: Callable[[], bytes], *settings: str
) -> Command:
    """Publishes a document on each of so many days, and gives the command that crawls them."""
    days = [date(2025, 12, 31) - timedelta(back) for back in range(count)]
    publisher.files = {f"PV-{parliament.term_of(day)}-{day}_EN.{format}": make() for day in days}
    settings += (f"rules=protocol_en_{format}", f"from_date={days[-1]}", f"to_date={days[0]}")
    run([TIDINGS, "add", publisher.url, "--type", "documents", "--data", data, *(f"--set={each}" for each in settings)])
    return [TIDINGS, "sync", "--data", data]


def backfill(data: Path, count: int) -> Iterator[Row]:
    with closing(Site(latency=LATENCY)) as site:
        publisher, times, statuses = Publisher(site), [], []
        publish = site.routes["*"]

        def answer(request):
            times.append(time.monotonic())
            statuses.append((reply := publish(request))[0])
            return reply

        site.routes["*"] = answer
        sync = source(publisher, data, "pdf", count, partial(long_pdf, 10), f"max_rate={RATE}")
        remark = f"{seconds(partial(run, sync)):.1f} s"
        unused = 1 - (len(times) - 2) / (times[-1] - times[1]) / RATE  # robots.txt comes first, and alone
        work = f"Rate left unused, {count} PDFs at {RATE} requests a second"
        yield Row(work, None, round(100 * max(unused, 0), 1), remark, unit="%", budget=5)

        run([TIDINGS, "add", publisher.url, "--data", data, "--set=max_rate=500"])
        publisher.asked()
        taken = seconds(partial(run, [*sync, "--full"]))
        remark = f"{len(publisher.asked())} requests beside robots.txt; {statuses.count(304)} gave no body to extract"
        yield Row(f"`sync --full`, {count} unchanged PDFs", None, taken, remark)


def crawls(plan: Plan) -> Iterator[Row]:
    budget = None
    for count in plan.size(1000), plan.size(10_000):
        with closing(Site()) as site:
            sync = source(Publisher(site), plan.folder(), "html", count, lambda: page(*lines(20)))
            start, peak = time.perf_counter(), peak_megabytes(sync)
            remark = f"{time.perf_counter() - start:.1f} s, and {seconds(partial(run, sync)):.1f} s with nothing due"
        yield Row(f"Memory of a crawl, {count:,} pages", None, peak, remark, unit="MB", budget=budget)
        budget = 1.1 * peak  # which counts as flat


def rows(plan: Plan) -> Iterator[Row]:
    files = {path.name: path.read_bytes() for path in plan.documents}
    for name, body in (files or {"generated.html": page(*lines(3000)), "generated.pdf": long_pdf(10)}).items():
        yield extraction(name, body, plan.rounds)
    yield from backfill(plan.folder(), max(plan.size(100), 10))
    yield from crawls(plan)
