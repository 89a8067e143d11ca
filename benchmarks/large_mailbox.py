"""How time and memory grow with a mailbox in one file, at some size and at ten times that."""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.mailboxes import endless_mail
from benchmarks.measuring import TIDINGS, Command, Row, peak_megabytes, run
from benchmarks.report import print_table

_WITH_DOCUMENTS = 0.01  # they are then two thirds of the bytes


def measure(megabytes: int, scratch: Path) -> Iterator[Row]:
    mail, box, data = endless_mail(1, _WITH_DOCUMENTS), scratch / "list.mbox", ("--data", scratch / "data")
    messages = 0
    with box.open("wb") as out:
        while out.tell() < megabytes * 1_000_000:
            out.write(next(mail))
            messages += 1
    label = f"{megabytes:,} MB, {messages:,} mails"

    def timed(work: str, *arguments: str | Path) -> Row:
        command: Command = [TIDINGS, *arguments, *data]
        before, start = os.times(), time.perf_counter()
        peak = peak_megabytes(command)
        seconds, after = time.perf_counter() - start, os.times()
        busy = after.children_user + after.children_system - before.children_user - before.children_system
        return Row(f"{work}, {label}", None, seconds, f"{busy:.2f} s of processor time, {peak:.0f} MB at peak")

    yield timed("`fetch`", "fetch", "mbox", box, box, "--json-line")
    run([TIDINGS, "add", box, *data])
    yield timed("First `sync`", "sync")
    yield timed("`sync` with nothing new", "sync")
    with box.open("ab") as out:
        out.write(next(mail))
    yield timed("`sync` after one more mail", "sync")

    events = scratch / "events.jsonl"
    run([TIDINGS, "events", "--format", "jsonl", *data], events)
    with events.open("rb") as lines:
        if (stored := sum(1 for _ in lines)) != messages + 1:
            raise SystemExit(f"{stored:,} of {messages + 1:,} mails were stored")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_mailbox", description=__doc__)
    parser.add_argument("megabytes", type=int, help="the size of the smaller mailbox")
    smaller = parser.parse_args().megabytes

    def rows() -> Iterator[Row]:
        for megabytes in smaller, 10 * smaller:
            with TemporaryDirectory(prefix="tidings-benchmark-") as scratch:
                yield from measure(megabytes, Path(scratch))

    print_table(rows())


if __name__ == "__main__":
    main()
