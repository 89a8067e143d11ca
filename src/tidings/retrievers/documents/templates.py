"""Rules without Python: the `[[rule]]` tables of `tidings.toml`."""

import datetime
from pathlib import PurePosixPath
from string import Formatter
from urllib.parse import urlsplit

import msgspec

from tidings.errors import UsageError
from tidings.model import Json
from tidings.retrievers.documents.rule import NumberedRule, Rule
from tidings.times import parse_time

_PLACEHOLDERS = ("date", "year", "month", "day", "number", "language", "format")


class Template(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    url: str
    language: str = "und"  # ISO 639's "undetermined"
    format: str | None = None
    first_date: datetime.date | None = None
    first_number: int = 1
    days_ahead: int = 0
    select: str | None = None
    ignore: str | None = None

    def fill(self, date: datetime.date, number: int = 1) -> str:
        values = date, date.year, _TwoDigits(date.month), _TwoDigits(date.day), number, self.language, self.format
        return self.url.format_map(dict(zip(_PLACEHOLDERS, values, strict=True)))


class _TwoDigits(int):
    """Has its leading zero, unless the template says otherwise."""

    def __format__(self, spec: str) -> str:
        return format(int(self), spec or "02")


def from_template(table: Json) -> type[Rule]:
    try:
        fields = {key.lower().replace("-", "_"): value for key, value in table.items()}
        if typed := fields.get("first_date"):
            fields["first_date"] = parse_time(str(typed)).date()
        template = msgspec.convert(fields, Template, strict=False)
        used = {name for _, name, _, _ in Formatter().parse(template.url) if name is not None}
        if unknown := {name for name in used if name.partition(".")[0] not in _PLACEHOLDERS}:
            raise ValueError(f"its url has {{{unknown.pop()}}}; the placeholders are {', '.join(_PLACEHOLDERS)}")
        example = template.fill(datetime.date(2000, 1, 1))
    except (UsageError, ValueError, AttributeError, TypeError, LookupError) as error:
        raise UsageError(f"the rule {table.get('name', 'without a name')} in the config: {error}") from None
    attributes = msgspec.structs.asdict(template) | {
        "format": template.format or PurePosixPath(urlsplit(example).path).suffix or "html",
        "url": staticmethod(template.fill),
    }
    return type(template.name, (NumberedRule if "number" in used else Rule,), attributes)
