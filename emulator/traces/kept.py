"""`trace.keep`: carrying a table's own columns along with its jobs."""

import re
from collections.abc import Iterable

from emulator.config.schema import Params
from emulator.support.errors import excerpt, suggest
from emulator.support.text import TextFile
from emulator.traces.log import LABELS, LINE, JobLog
from emulator.traces.params import TraceParams
from emulator.traces.spelling import respelled
from emulator.traces.table import DELIMITERS, Table, column_name, headers, named_table

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?")
"""Leading zeros and long runs of digits mark a name, which must stay as it is."""


def are_numbers(cells: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells if cell)


def attach_kept(log: JobLog, params: Params) -> None:
    """Read the file again for these columns, so that it works alike for every format of table."""
    settings = params.section(TraceParams)
    table = _table(TextFile(log.path), params)
    rows = {line: cells for line, cells in table.records() if not table.is_header(cells)}
    lines = [entry[LINE] for entry in log.entries]
    if not all(line in rows for line in lines):
        raise params.error("trace.keep", f"{log.format} files have no row for each job")
    columns = [_values(table, name, rows, lines, log.decimal_comma) for name in settings.keep]
    for index, (entry, *values) in enumerate(zip(log.entries, *columns, strict=True)):
        labels = entry[LABELS].copy()
        labels["kept"] = dict(zip(settings.keep, values, strict=True))
        log.entries[index] = (*entry[:LABELS], labels, entry[LINE])


def _table(file: TextFile, params: Params) -> Table:
    settings = params.section(TraceParams)
    wanted = {column_name(name) for name in settings.keep}
    if settings.header:
        table = named_table(file, settings)
    else:
        lines = list(headers(file)) or list(headers(file, DELIMITERS + " ")) or [(0, ",", [])]
        best = max(
            lines,
            key=lambda line: (len(wanted.intersection(respelled(line[2], wanted))), len(line[2])),
        )
        table = Table(file.path, file, best[1], best[2], best[0], settings)
    table.columns[:] = respelled(table.columns, wanted)
    for name in settings.keep:
        if column_name(name) not in table.columns:
            hint = suggest(column_name(name), table.columns)
            raise params.error("trace.keep", f"{file.path} has no column {excerpt(name)}; {hint}")
    return table


def _values(
    table: Table, name: str, rows: dict[int, list[str]], lines: list[int], decimal_comma: bool
) -> list[str | float | None]:
    """Numbers if the whole column holds numbers, or else text. An empty cell is None."""
    index = table.columns.index(column_name(name))
    cells = ["".join(rows[line][index : index + 1]).strip() for line in lines]
    decimal_comma = decimal_comma or column_name(name) in table.comma_columns
    numerals = [cell.replace(",", ".") for cell in cells] if decimal_comma else cells
    if not are_numbers(numerals):
        return [cell or None for cell in cells]
    whole = all(text.removeprefix("-").isdecimal() for text in numerals if text)
    return [(int(text) if whole else float(text)) if text else None for text in numerals]
