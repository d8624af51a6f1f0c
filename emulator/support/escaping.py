"""Keeping a spreadsheet from taking a cell of text for a formula, in a way that can be undone."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@]")
"""Apostrophes may come first, so that text which only looks escaped is escaped too."""
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def escaped(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def escaped_unless_number(text: str) -> str:
    """For a column that may hold numbers, which should stay numbers."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else escaped(text)


def unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
