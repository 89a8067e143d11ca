"""Writing to a terminal. Other people's text must not be able to steer it, and secrets must not show."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from tidings.credentials import redact
from tidings.text import one_line

_STEERING = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: str) -> str:
    return _STEERING.sub("\N{REPLACEMENT CHARACTER}", redact(text))


def safe_line(text: str) -> str:
    return safe(one_line(text))


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Lines with aligned columns."""
    cells = [[safe_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress display stands in for the stream while it runs.
        sys.stderr.write(safe(self.format(record)) + "\n")


def start_logging(*, debug: bool) -> logging.Logger:
    logging.basicConfig(format="%(message)s", handlers=[_Handler()])
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings repeat whole addresses
    log = logging.getLogger("tidings")
    log.setLevel(logging.DEBUG if debug else logging.INFO)
    return log
