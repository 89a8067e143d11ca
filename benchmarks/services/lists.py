"""List archives, forums and builds.

HyperKitty and public-inbox are the real servers; the others are the tests' stand-ins. HyperKitty writes a new
boundary into each message for each export, so no two readings of it have equal data.
"""

import asyncio
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

from benchmarks.mailboxes import write_mailbox
from benchmarks.measuring import PERCEVAL, Row
from benchmarks.plan import Plan
from benchmarks.services import ARCHIVES, LATENCY, NEVER_SLOWER, fetched, synced
from tests.support.forums import Discourse
from tests.support.jenkins import Jenkins
from tests.support.mail_archives import Pipermail, PublicInboxServer, hyperkitty
from tests.support.site import Site

# Perceval's NNTP knows only port 119.
_ANY_PORT = """import nntplib, sys; from perceval.perceval import main; connect = nntplib.NNTP.__init__
nntplib.NNTP.__init__ = lambda self, host: connect(self, host.split(':')[0], int(host.split(':')[1]))
sys.exit(main())"""


@contextmanager
def _distant(port: int) -> Iterator[str]:
    """A host and port that leads to a local one. What a client sends arrives late, however much is under way."""
    loop = asyncio.new_event_loop()

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
        try:
            while chunk := await reader.read(1 << 16):
                loop.call_later(delay, writer.write, chunk) if delay else writer.write(chunk)
        finally:
            loop.call_later(2 * LATENCY, writer.close)

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, questions = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(forward(reader, questions, LATENCY), forward(answers, writer, 0), return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    loop.call_soon_threadsafe(server.close)


def _mail(plan: Plan, count: int, years: int) -> list[bytes]:
    """Spread evenly over the years up to now."""
    write_mailbox(path := plan.folder() / "mail", count, seed=1)
    messages = re.split(rb"(?m)^From .*\n", path.read_bytes())[1:]
    step = timedelta(days=365 * years) / count
    dates = (format_datetime(datetime.now(UTC) - step * (count - number)) for number in range(count))
    return [
        re.sub(rb"(?m)^Date: .*", f"Date: {date}".encode(), raw, count=1)
        for raw, date in zip(messages, dates, strict=True)
    ]


def rows(plan: Plan) -> Iterator[Row]:
    with closing(Site()) as site:
        archive = Pipermail(site)
        archive.add(*_mail(plan, count := plan.size(3000), years := plan.size(10)))
        archive.night()
        yield from fetched(plan, f"{count:,} mails in {years} years", ["pipermail", archive.url], site, target=ARCHIVES)
        yield synced(plan, site, archive.url, "pipermail")

    with hyperkitty(plan.folder()) as make:
        archive = make()
        archive.add(*_mail(plan, count := plan.size(60), years := plan.size(5)), how="import")
        with _distant(int(archive.site.rpartition(":")[2])) as host:
            since = datetime.now(UTC) - timedelta(days=366 * years)  # or Perceval asks for each month since 1970
            arguments = ["hyperkitty", f"http://{host}/list/{archive.name}/", "--from-date", f"{since:%F}"]
            yield from fetched(plan, f"{count} mails in {years} years", arguments, target=ARCHIVES)

    server = PublicInboxServer(plan.folder(), 1)
    with server.process, _distant(server.ports["nntp"]) as host:
        inbox = server.inbox()
        inbox.add(*_mail(plan, count := plan.size(150), 1))
        arguments = ["nntp", host, inbox.group]
        peer = [PERCEVAL.with_name("python"), "-c", _ANY_PORT, *arguments]
        yield from fetched(plan, f"{count} articles", arguments, peer=peer, target=ARCHIVES)

    with closing(Site()) as site:
        forum = Discourse(site)
        forum.grow(short := plan.size(90), posts=6)
        forum.grow(long := plan.size(3), posts=40)
        yield from fetched(plan, f"{short + long} topics", ["discourse", forum.url], site)

    with closing(Site()) as site:
        server = Jenkins(site)
        for number in range(count := plan.size(1000)):
            server.build(*["libs"] * (number % 2), f"job{number % 50}")
        yield from fetched(plan, f"{count:,} builds", ["jenkins", server.url], site, target=NEVER_SLOWER)
