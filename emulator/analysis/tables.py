"""Tables for a terminal, Markdown, LaTeX and spreadsheets, in which names stay text."""

import csv
import io
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After the `\\` that ends a row, these two would be read as its options.
        "[": "{[}",
        "*": "{*}",
        "×": r"$\times$",
        "±": r"$\pm$",
        "†": r"$\dagger$",
    }
)


def printable(name: object) -> str:
    """A name with its control characters spelled out, so that it cannot steer a terminal."""
    text = str(name)
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else ascii(c)[1:-1] for c in text
    )


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would take for a formula gets a `'` in front."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([_inert(cell) for cell in row] for row in (header, *rows))
    return output.getvalue()


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


@dataclass
class ResultTable:
    header: list[str]
    rows: list[list[str]]
    align: str
    """`l` or `r` for each column."""
    notes: list[str] = field(default_factory=list)

    def text(self) -> str:
        """Without the notes."""
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row in rows:
            cells = []
            for cell, width, side in zip(row, widths, self.align, strict=True):
                padding = " " * (width - cell_len(cell))
                cells.append(cell + padding if side == "l" else padding + cell)
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines) + "\n"

    def __str__(self) -> str:
        return "\n".join([self.text(), *(textwrap.fill(printable(n), 80) for n in self.notes)])

    def _repr_markdown_(self) -> str:
        """What a notebook shows."""
        return self.markdown()

    def markdown(self) -> str:
        header, *rows = (
            f"| {' | '.join(map(_markdown, row))} |" for row in (self.header, *self.rows)
        )
        rule = "|" + "".join("---|" if side == "l" else "---:|" for side in self.align)
        notes = [f"\n{_markdown(note)}" for note in self.notes]
        return "\n".join([header, rule, *rows, *notes]) + "\n"

    def latex(self) -> str:
        """A `tabular` that needs no package, with the notes as comments."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [rf"\begin{{tabular}}{{{self.align}}}", r"\hline", header, r"\hline", *rows]
        lines += [r"\hline", r"\end{tabular}", *(f"% {_latex(note)}" for note in self.notes)]
        return "\n".join(lines) + "\n"


def _markdown(cell: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(cell))


def _latex(cell: str) -> str:
    return re.sub(r"(?:(?<!\S)|(?<=\{\[\}))-(?=\d)", "$-$", printable(cell).translate(_LATEX))
