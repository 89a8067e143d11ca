"""Progress bars on standard error, if it is a terminal, and a line for each job that ends."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from tidings.cli.terminal import count_of, safe_line
from tidings.model import Counts, Outcome

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25


@contextmanager
def progress_bars(running: Callable[[], Mapping[str, Counts]], *, wanted: bool = True) -> Iterator[None]:
    """Show a bar for each poll that lasts long enough to be seen."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    done = threading.Event()
    painter = threading.Thread(target=_paint, args=(running, done), daemon=True)
    painter.start()
    try:
        yield
    finally:
        done.set()
        painter.join()


def _paint(running: Callable[[], Mapping[str, Counts]], done: threading.Event) -> None:
    if done.wait(2 * _REFRESH_SECONDS):  # a quick command does not pay for importing rich
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.completed:,} read")
    display = Progress(
        *columns,
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
    bars: dict[str, TaskID] = {}
    with display:
        while True:
            polls, changed = running(), bool(bars)
            for name in bars.keys() - polls.keys():
                display.remove_task(bars.pop(name))
            for name, counts in polls.items():
                if name not in bars:
                    bars[name] = display.add_task(safe_line(name), total=None, visible=False)
                else:
                    display.update(bars[name], completed=counts.read, total=counts.expected, visible=True)
            if changed:
                display.refresh()
            if done.wait(_REFRESH_SECONDS):
                return


def report(name: str, outcome: Outcome, *, even_if_unchanged: bool, unchanged_message: str = "nothing new") -> None:
    counts = outcome.counts
    stored = count_of(counts.events, "event") if counts.events else count_of(counts.stored, "item")
    news = [f"{stored} stored"] if counts.events or counts.stored else []
    if counts.withdrawn:
        news.append(f"{counts.withdrawn:,} withdrawn")
    if counts.set_aside:
        news.append(f"{count_of(counts.set_aside, 'record')} set aside (tidings sources {name} says why)")
    if outcome.status == "failed":
        log.error("%s: failed: %s", name, "; ".join([outcome.message or "", *news]))
    elif outcome.status == "deferred":
        log.info("%s: %s; waiting", name, "; ".join([*news, outcome.message or ""]))
    elif news or (even_if_unchanged and outcome.status == "finished"):
        log.info("%s: %s", name, ", ".join(news) or unchanged_message)
