"""Telling from a table's cells whether its decimal mark is a point or a comma."""

import re
from collections.abc import Iterable

GROUPED = re.compile(r"[1-9]\d{0,2}[,.]\d{3}")
"""A number whose mark may be either a decimal mark or one of thousands."""
_DECIMAL_COMMA = re.compile(r"-?(?:0,\d+|\d[\d.]*,(?:\d{1,2}|\d{4,}))(?:[eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"-?\d*\.\d+")

Cells = Iterable[tuple[str, str]]
"""The column and the text of each."""


def comma_columns(cells: Cells) -> set[str]:
    """The columns in which some number has a decimal comma beyond doubt."""
    found = set()
    for column, text in cells:
        if column not in found and _DECIMAL_COMMA.fullmatch(text):
            found.add(column)
    return found


def doubtful_point(texts: Iterable[str]) -> str:
    """A number whose point may mark thousands, unless another shows that it does not."""
    doubtful = ""
    for text in texts:
        if GROUPED.fullmatch(text):
            doubtful = doubtful or text
        elif _DECIMAL_POINT.fullmatch(text):
            return ""
    return doubtful
