"""Events as a table: CSV for spreadsheets, and Parquet for data frames."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import msgspec
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from tidings.errors import missing_extra
from tidings.model import PublishedEvent
from tidings.people.cells import guarded

_TEXTS = ("id", "type", "source", "project", "title", "link", "person", "username", "name", "email")
_MORE_TEXTS = ("thread", "branch", "item", "content")
_ROWS_IN_GROUP = 20_000
_CHARACTERS_IN_GROUP = 16 << 20


def write_csv(events: Iterable[PublishedEvent], out: BinaryIO) -> None:
    """Several participants or artifacts stand in one cell, a line each."""
    text = io.TextIOWrapper(out, encoding="utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(("position", "time", *_TEXTS, "participants", "artifacts", *_MORE_TEXTS))
    try:
        for event in events:
            participants = "\n".join(dict.fromkeys(each.username for each in event.participants))
            artifacts = "\n".join(each.name for each in event.artifacts)
            texts = *_texts(event), participants, artifacts, event.thread, event.branch, event.item, event.content
            # Many readers stop at a NUL.
            writer.writerow((event.position, event.time, *(guarded(each).replace("\0", "\ufffd") for each in texts)))
    finally:
        text.detach()


def write_parquet(events: Iterable[PublishedEvent], out: BinaryIO) -> None:
    try:
        open_writer = pq.ParquetWriter
    except ImportError:
        raise missing_extra("parquet", "--format parquet") from None

    def records(*fields: str) -> Any:
        return pa.list_(pa.struct([(field, pa.string()) for field in fields]))

    written = pa.schema(
        [
            ("position", pa.int64()),
            *((name, pa.string()) for name in ("time", *_TEXTS)),
            ("participants", records("person", "username", "name", "email")),
            ("artifacts", records("kind", "name")),
            *((name, pa.string()) for name in _MORE_TEXTS),
        ]
    )
    typed = written.set(1, pa.field("time", pa.timestamp("ms", "UTC")))
    with open_writer(out, typed, compression="zstd") as writer:
        for group in _groups(events):
            columns = list(zip(*map(_parquet_row, group), strict=True))
            writer.write_table(pa.table(columns, schema=written).cast(typed))


def _parquet_row(event: PublishedEvent) -> tuple[object, ...]:
    lists = msgspec.to_builtins((event.participants, event.artifacts))
    return event.position, event.time, *_texts(event), *lists, event.thread, event.branch, event.item, event.content


def _texts(event: PublishedEvent) -> tuple[str | None, ...]:
    author = msgspec.structs.astuple(event.author) if event.author else (None,) * 4
    return event.id, event.type, event.source, event.project, event.title, event.link, *author


def _groups(events: Iterable[PublishedEvent]) -> Iterator[list[PublishedEvent]]:
    group, size = [], 0
    for event in events:
        group.append(event)
        size += len(event.content)
        if len(group) == _ROWS_IN_GROUP or size > _CHARACTERS_IN_GROUP:
            yield group
            group, size = [], 0
    if group:
        yield group
