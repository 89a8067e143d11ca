"""The built-in rules: the European Parliament's plenary documents, generated from a table."""

import datetime
from bisect import bisect_right
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from tidings.retrievers.documents.rule import NumberedRule, Rule

BASE_URL = "https://www.europarl.europa.eu/doceo/document/"
SITTING_PROBE = "session_day"
LANGUAGES = (
    *("BG", "CS", "DA", "DE", "EL", "EN", "ES", "ET", "FI", "FR", "GA", "HR"),
    *("HU", "IT", "LT", "LV", "MT", "NL", "PL", "PT", "RO", "SK", "SL", "SV"),
)

# A term runs from its first sitting to the day before the next term's.
_FIRST_DAYS = [
    datetime.date(year, 7, day)
    for year, day in zip(range(1979, 2025, 5), (17, 24, 25, 19, 20, 20, 14, 1, 2, 16), strict=True)
]


class Kind(NamedTuple):
    name: str
    identifier: str
    formats: str
    collection: str
    """Where the Open Data API keeps it."""
    days_ahead: int = 0


_OF_A_SITTING, _TABLED, _ADOPTED = "plenary-session-documents", "plenary-documents", "adopted-texts"
_MINUTES = Kind("protocol", "PV-{term}-{date}", "html pdf xml docx", _OF_A_SITTING)
_KINDS = (
    _MINUTES,
    Kind("word_protocol", "CRE-{term}-{date}", "html pdf xml", _OF_A_SITTING),
    Kind("agenda", "OJ-{term}-{date}-SYN", "html pdf", _OF_A_SITTING, days_ahead=14),
    Kind("daily_agenda", "OJQ-{term}-{date}", "html pdf", _OF_A_SITTING, days_ahead=14),
    Kind("voting_overview", "PV-{term}-{date}-VOT", "html pdf xml docx", _OF_A_SITTING),
    Kind("named_voting", "PV-{term}-{date}-RCV", "html pdf xml docx", _OF_A_SITTING),
    Kind("report", "A-{term}-{date.year}-{number:04}", "html pdf docx", _TABLED),
    Kind("motion", "B-{term}-{date.year}-{number:04}", "html pdf docx", _TABLED),
    Kind("joint_motion", "RC-{term}-{date.year}-{number:04}", "html pdf docx", _TABLED),
    Kind("adopted_text", "TA-{term}-{date.year}-{number:04}", "html pdf docx", _ADOPTED),
)


def term_of(date: datetime.date) -> int:
    """Zero before the first elected Parliament."""
    return bisect_right(_FIRST_DAYS, date)


class ParliamentRule(Rule):
    kind: ClassVar[Kind]

    first_date = datetime.date(1996, 1, 1)  # where the online records begin
    # Menus, file sizes and "Last updated" change while the text does not. The site has an old and a new layout.
    ignore = (
        "header.es_header, main > .container-fluid:last-child:has(a[href^='/legal-notice']),"
        " .footerdocwin, .language_select, #language_select, .doc_size, .buttondocwin, .switch_button_pv_cre"
    )

    @classmethod
    def identifier(cls, date: datetime.date, number: int = 1) -> str:
        return cls.kind.identifier.format(term=term_of(date), date=date, number=number)

    @classmethod
    def url(cls, date: datetime.date, number: int = 1) -> str | None:
        return f"{BASE_URL}{cls.identifier(date, number)}_{cls.language}.{cls.format}" if term_of(date) else None


class _NumberedText(ParliamentRule, NumberedRule):
    last_number = 9999


def rules() -> Iterator[type[Rule]]:
    yield _rule(SITTING_PROBE, _MINUTES, "EN", "pdf")
    for kind in _KINDS:
        for language in LANGUAGES:
            for format in kind.formats.split():
                yield _rule(f"{kind.name}_{language.lower()}_{format}", kind, language, format)


def _rule(name: str, kind: Kind, language: str, format: str) -> type[Rule]:
    attributes = {"name": name, "kind": kind, "language": language, "format": format, "days_ahead": kind.days_ahead}
    return type(name, (_NumberedText if "number" in kind.identifier else ParliamentRule,), attributes)
