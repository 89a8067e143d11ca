"""Text in a spreadsheet's cell, where some first characters would start a formula."""

import re

_FORMULA = re.compile(r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")


def guarded(text: str | None) -> str:
    """With an apostrophe in front where one is needed to keep it text."""
    return f"'{text}" if text and _FORMULA.match(text) else text or ""


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
