"""What a user asks for in adding a source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from tidings.credentials import anchored
from tidings.errors import UsageError
from tidings.fetching.addresses import local_path
from tidings.model import Json
from tidings.times import parse_interval


@dataclass(frozen=True)
class Wish:
    """What a user asks for. Whatever is left out stays as it is, or gets its default."""

    url: str
    type: str | None = None
    name: str | None = None
    project: str | None = None
    every: float | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    schedule: Mapping[str, Any] = field(default_factory=dict)


class _Table(Struct):
    url: str
    type: str | None = None
    name: str | None = None
    project: str | None = None
    every: str | int | None = None
    max_retries: Annotated[int, Meta(ge=0)] | None = None
    max_age: Annotated[int, Meta(ge=1)] | None = None
    queue: str | None = None


def wish_of(table: Mapping[str, Any], folder: Path = Path()) -> Wish:
    """What a table such as the config's [[source]] asks for. Keys that are not a source's own are its options."""
    given = {key.lower().replace("-", "_"): value for key, value in table.items()}
    try:
        nested = msgspec.convert([given.pop("options", {}), given.pop("set", {})], list[Json])
        fields = {key: given.pop(key) for key in _Table.__struct_fields__ if key in given}
        own = msgspec.convert(fields, _Table, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(str(error)) from None
    url = str(folder / path) if (path := local_path(own.url)) else own.url
    schedule = {"max_retries": own.max_retries, "max_age": own.max_age, "queue": own.queue}
    every = None if own.every is None else parse_interval(str(own.every))
    settings = {
        option: anchored(value, folder) if isinstance(value, str) else value
        for option, value in (given | nested[0] | nested[1]).items()
    }
    return Wish(url, own.type, own.name, own.project, every, settings, schedule)
