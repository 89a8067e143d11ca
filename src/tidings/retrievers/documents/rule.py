"""What a rule is: where a kind of document is published, and how to read it."""

import datetime
import inspect
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from tidings.errors import UsageError
from tidings.model import Json
lazy from tidings.retrievers.documents.extraction import standard_fields

_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_FORMAT = re.compile(r"\.?[a-z0-9]{1,10}", re.IGNORECASE)


class Rule(ABC):
    """Documents whose address follows from a date."""

    name: ClassVar[str]
    language: ClassVar[str]
    format: ClassVar[str]
    """The files' extension, with or without its dot."""
    first_date: ClassVar[datetime.date | None] = None
    """How far back to look, unless the source has a `from_date`."""
    days_ahead: ClassVar[int] = 0
    """How long before its date a document may appear."""
    select: ClassVar[str | None] = None
    """A CSS selector for the part of a web page that is the document."""
    ignore: ClassVar[str | None] = None
    """A CSS selector for the parts that are not, such as a menu or a clock."""

    @classmethod
    @abstractmethod
    def url(cls, date: datetime.date) -> str | None:
        """The address of that day's document, or None if the day cannot have one. It may be relative to the source."""

    @classmethod
    def extract_data(cls, path: Path) -> Json:
        """Fields for the item and the search index. `content` is the text whose change makes a new version."""
        return standard_fields(cls, Path(path))


class NumberedRule(Rule):
    """Documents whose address follows from a running number. It starts again wherever the date changes the address."""

    first_number: ClassVar[int] = 1
    last_number: ClassVar[int] = 99_999

    @classmethod
    @abstractmethod
    def url(cls, date: datetime.date, number: int = 1) -> str | None: ...


def extension(rule: type[Rule]) -> str:
    return rule.format.lower().removeprefix(".")


def address(rule: type[Rule], date: datetime.date, number: int | None = None) -> str | None:
    """What a rule's `url` gives. A `UsageError` says what is wrong with the rule."""
    arguments = (date, rule.first_number if number is None else number) if issubclass(rule, NumberedRule) else (date,)
    try:
        url: object = rule.url(*arguments)
    except (Exception, SystemExit) as error:
        raise UsageError(f"url({date}) raised {type(error).__name__}: {error}") from error
    if url is None or (isinstance(url, str) and url and url.isprintable()):
        return url
    raise UsageError(f"url({date}) returned {url!r:.80}, a {type(url).__name__}; it must return an address or None")


def check(rule: object) -> None:
    """Raise a `UsageError` unless this is a complete rule."""
    if not (isinstance(rule, type) and issubclass(rule, Rule)):
        raise UsageError(f"{getattr(rule, '__name__', rule)} is not a subclass of tidings.Rule")
    name = getattr(rule, "name", None)
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise UsageError(f"the rule {rule.__name__} needs a name of letters, digits, dots, dashes and underscores")
    language, format = getattr(rule, "language", None), getattr(rule, "format", None)
    needs = {
        "a language, such as 'EN'": isinstance(language, str) and language,
        "a format, such as 'html' or 'pdf'": isinstance(format, str) and _FORMAT.fullmatch(format),
        "a class method url(date)": not inspect.isabstract(rule),
        "a datetime.date as its first_date": rule.first_date is None or type(rule.first_date) is datetime.date,
        "a whole number up to 366 as its days_ahead": type(rule.days_ahead) is int and 0 <= rule.days_ahead <= 366,
        "text as its select and ignore": all(isinstance(each, str | None) for each in (rule.select, rule.ignore)),
    }
    for need, is_met in needs.items():
        if not is_met:
            raise UsageError(f"the rule {name} needs {need}")
