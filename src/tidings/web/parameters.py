"""Query parameters: declared once as a struct, which gives both their checking and their description."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from litestar.exceptions import ValidationException
from litestar.openapi.spec import Operation, Parameter
from msgspec import Meta, Struct

from tidings.errors import UsageError
from tidings.model import Filter
from tidings.outputs import filters
from tidings.store import search
from tidings.web.visit import Visit

Position = Annotated[int, Meta(ge=0, le=2**63 - 1, description="A position in the log.")]

_FILTERS = {
    "project": "A project's name.",
    "source": "A source's name.",
    "type": "An event type, such as GIT_COMMIT.",
    "person": "The author's id or username.",
    "team": "The author's team.",
    "artifact": "The name of a file, thread or other artifact.",
    "since": "A date or time, or an interval such as 7d for that long ago.",
    "until": "Like `since`. A date includes its whole day.",
    "q": 'Words and "quoted phrases" that must all occur.',
}


def bad_parameter(name: str, reason: str) -> ValidationException:
    return ValidationException(f"{name}: {reason}", extra={"parameter": name})


def parse_value[T](name: str, text: str, kind: type[T]) -> T:
    try:
        return msgspec.convert(text.strip().lower(), kind, strict=False)
    except msgspec.ValidationError as error:
        raise bad_parameter(name, str(error)) from None


def parse_query[S: Struct](request: Visit, kind: type[S]) -> S:
    """A struct from the query string. An empty value, as a form sends it, leaves the default."""
    given = request.query_params
    fields = (field for field in msgspec.structs.fields(kind) if given.get(field.name))
    return kind(**{field.name: parse_value(field.name, given[field.name], field.type) for field in fields})


def query_pairs(request: Visit) -> tuple[tuple[str, str], ...]:
    """The whole query string, less its empty values and any token, which must not be written back into a page."""
    return tuple((name, value) for name, value in request.query_params.items() if value and name != "token")


def filter_pairs(request: Visit) -> list[tuple[str, str]]:
    """The part of the query string that is a filter."""
    return [(name, value) for name in filters.NAMES for value in request.query_params.getall(name, []) if value]


def parse_filter(request: Visit) -> Filter:
    given = request.query_params.dict()
    try:
        wanted = filters.parse_filter(given)
    except UsageError as error:
        name, _, reason = str(error).partition(": ")
        if name not in filters.NAMES:  # there are too many values
            name, reason = max(given, key=lambda each: len(given[each])), str(error)
        raise bad_parameter(name, reason) from None
    try:
        search.phrases(wanted.q)
    except UsageError as error:
        raise bad_parameter("q", str(error)) from None
    return wanted


def described(kind: type[Struct], filter_names: tuple[str, ...]) -> type[Operation]:
    """An OpenAPI operation that takes a struct's fields and these filters."""
    schemas = msgspec.json.schema(kind)["$defs"][kind.__name__]["properties"]
    for name in filter_names:
        shape = {"type": "array", "items": {"type": "string"}} if name in filters.LISTS else {"type": "string"}
        schemas[name] = shape | {"description": _FILTERS[name]}

    @dataclass
    class Described(Operation):
        def __post_init__(self) -> None:
            self.parameters = [
                Parameter(name, "query", schema=schema, description=schema.get("description"))
                for name, schema in schemas.items()
            ]

    return Described
