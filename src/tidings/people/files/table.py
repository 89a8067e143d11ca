"""People as CSV, with a row for each identity, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from tidings.errors import UsageError
from tidings.people.addresses import compared, is_personal
from tidings.people.cells import guarded, unguarded
from tidings.people.declarations import Declaration, Selector
from tidings.people.declaring import declaration
from tidings.people.directory import Person
from tidings.people.naming import chosen_username
from tidings.people.profiles import FIELDS
from tidings.text import one_line

_COLUMNS = (*FIELDS, "email", "login", "realm", "alias")
_HEADINGS = {column: column for column in (*_COLUMNS, "identity")} | {
    heading: column
    for column, headings in {
        "username": "user person",
        "name": "fullname displayname",
        "team": "teams",
        "organization": "organisation org company",
        "bot": "isbot",
        "email": "emails mail emailaddress address addresses",
        "login": "logins account",
        "identity": "identities aliases",
    }.items()
    for heading in headings.split()
}
_NAMING = frozenset({"username", "email", "login", "identity", "alias"})
_TRUTHS = dict.fromkeys(("yes", "y", "true", "1", "x", "bot", "ja", "wahr", "oui", "vrai"), True)
_TRUTHS |= dict.fromkeys(("no", "n", "false", "0", "nein", "falsch", "non", "faux"), False)
_SEVERAL = re.compile(r"[;,|\n]")
_ROWS_ABOVE_HEADER = 30


class Header(NamedTuple):
    delimiter: str
    row: int
    columns: list[str | None]


class _Entry(NamedTuple):
    line: int
    said: dict[str, Any]
    selectors: list[Selector]


def header_of(text: str) -> Header | None:
    """Of the first rows, under each separator, the one that reads best as a header."""
    found = [
        Header(delimiter, number, [_HEADINGS.get(re.sub(r"[^a-z]", "", cell.lower())) for cell in cells])
        for delimiter in ",;\t|"
        for number, line in enumerate(text.split("\n", _ROWS_ABOVE_HEADER)[:_ROWS_ABOVE_HEADER])
        for cells in csv.reader([line[:5000]], delimiter=delimiter, skipinitialspace=True)
    ]
    naming = [each for each in found if _NAMING.intersection(each.columns)]
    return max(naming, key=lambda each: (len(set(each.columns) - {None}), -each.row), default=None)


def read(text: str) -> list[Declaration]:
    if not (header := header_of(text)):
        raise UsageError(
            f"it has no header with a column username, email or login; the columns are {', '.join(_COLUMNS)}"
        )
    if len(set(header.columns) - {None}) < 2 and not {"email", "identity", "login"}.intersection(header.columns):
        raise UsageError(
            f"line {header.row + 1} has only one column that is known; the columns are {', '.join(_COLUMNS)}"
        )
    people: dict[object, _Entry] = {}
    owners: dict[Selector, tuple[int, str | None]] = {}
    for number, cells in _rows(text, header):
        with _in_line(number):
            said: dict[str, Any] = {field: cells[field][0] for field in FIELDS if field in cells}
            if "bot" in said:
                said["bot"] = _truth(said["bot"])
            if username := said.get("username"):
                username = said["username"] = chosen_username(username)
            entry = people.setdefault(username or compared(said.get("name")) or number, _Entry(number, {}, []))
            for field, value in said.items():
                if str(earlier := entry.said.setdefault(field, value)).lower() != str(value).lower():
                    raise UsageError(f"the {field} is {value!r}, but {earlier!r} in an earlier row of this person")
            for selector in _selectors(cells):
                line, owner = owners.setdefault(selector, (number, username))
                if owner != username:
                    raise UsageError(f"{selector.text!r} belongs to another username in line {line}")
                entry.selectors.append(selector)
    declared = []
    for entry in people.values():
        with _in_line(entry.line):
            declared.append(declaration(entry.said, entry.selectors))
    return declared


@contextmanager
def _in_line(number: int) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"line {number}: {error}") from None
    except csv.Error as error:
        raise UsageError(f"line {number}: a quote is out of place or not closed ({error})") from None


def _rows(text: str, header: Header) -> Iterator[tuple[int, dict[str, list[str]]]]:
    """Each row that is not empty, with its line's number and its cells by column."""
    lines = islice(io.StringIO(text), header.row, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    headings = None
    while True:
        number = header.row + reader.line_num + 1
        with _in_line(number):
            if (row := next(reader, None)) is None:
                return
            headings = headings or row
            if any(cell.strip() for cell in row[len(headings) :]):
                raise UsageError(f"it has more cells than the header; quote a cell that holds {header.delimiter!r}")
        cells: dict[str, list[str]] = {}
        for column, cell in zip(header.columns, row, strict=False):
            if column and (value := unguarded(cell.strip())):
                cells.setdefault(column, []).append(value if column in _NAMING else one_line(value))
        if cells and row != headings:
            yield number, cells


def _selectors(cells: dict[str, list[str]]) -> Iterator[Selector]:
    alias, realm = (cells.get(column, [None])[0] for column in ("alias", "realm"))
    if realm:  # one identity exactly, as an export gives it
        email, login = (cells.get(column, [None])[0] for column in ("email", "login"))
        if login or not email or alias or not is_personal(compared(email)):
            yield Selector.of(
                realm=realm, login=login, name=None if login else alias, email=None if login else email or ""
            )
            return
    for column in "email", "identity", "login":
        for text in (each.strip() for cell in cells.get(column, ()) for each in _SEVERAL.split(cell)):
            if text and column == "email" and "@" not in text:
                raise UsageError(f"{text!r} is not an email address")
            for each in text.split() if column == "email" and "<" not in text else filter(None, [text]):
                yield Selector.of(email=each, name=alias) if alias and column == "email" else Selector.parse(each)
    if alias and "email" not in cells:
        yield Selector.parse(alias)


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise UsageError(f"bot is {text!r}; write yes or no")
    return _TRUTHS[text.lower()]


def write(people: Iterable[Person]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    for person in people:
        said = person.username, person.name, person.team, person.organization, "yes" if person.bot else "no"
        for each in person.identities:
            writer.writerow(map(guarded, (*said, each.email, each.username, each.realm, each.name)))
    return out.getvalue()
