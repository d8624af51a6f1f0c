"""Cutting `sacct` output into records, though it escapes nothing and pads unevenly."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from operator import itemgetter

from emulator.support.text import LONGEST_LINE
from emulator.traces.log import CUT_SHORT, JobLog
from emulator.traces.table import name_set

Records = Iterator[tuple[int, list[str]]]

_FREE_TEXT = name_set(
    "jobname comment admincomment systemcomment constraints submitline workdir container extra"
    " stdin stdout stderr wckey licenses"
)
_DATE = r"\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d|\d{9,10}|None|Unknown"
_PATTERNS = {
    name: re.compile(pattern, re.IGNORECASE).fullmatch
    for names, pattern in {
        "submit eligible start end": _DATE,
        "jobid jobidraw": r"\d+(?:[_+.][\w\[\],%.+-]+)?",
        "elapsed cputime totalcpu timelimit suspended": r"[\d-]*\d:\d\d[\d:.]*|unlimited",
        "ncpus alloccpus reqcpus nnodes allocnodes elapsedraw priority uid gid": r"[\d.]+K?",
        "exitcode derivedexitcode": r"\d+:\d+",
        "alloctres reqtres": r"\w+=\S+",
        "reqmem": r"[\d.]+[KMGTP]?[cn?]?",
        "flags": r"(?:(?:Sched|StartRec)\w+,?)+",
        "state": r"[A-Z_]{6,}(?: by \d+|\+)?",
    }.items()
    for name in names.split()
}
_MOST_STRAY_PIPES = 200
_SHIFTS = range(-4, 5)


def piped(lines: Iterable[str], first: int, columns: list[str], log: JobLog) -> Records:
    """Records of `|`-separated output, whose free text may hold pipes and line ends."""
    width, aligner = len(columns), _Aligner(columns)
    held: list[str] = []
    held_line = held_size = 0
    for line, text in enumerate(lines, first):
        cells = text.split("|")
        if len(cells) == width and not held:
            yield line, cells
            continue
        if held:
            held_size += len(text) + 1
            if held_size > LONGEST_LINE or aligner.begins_record(cells):
                _drop_fragment(log, held_line)
                held = []
            else:
                held += cells[1:]  # of text that was broken, only the first line is kept
                if len(held) >= width:
                    yield held_line, aligner.aligned(held)
                    held = []
                continue
        if len(cells) >= width:
            yield line, aligner.aligned(cells)
        elif text.strip("| \t") and not aligner.continues_last(cells):
            held, held_line, held_size = cells, line, len(text)
    if held:
        _drop_fragment(log, held_line)


def _drop_fragment(log: JobLog, line: int) -> None:
    log.rows += 1
    log.drop(CUT_SHORT, line)


class _Aligner:
    def __init__(self, columns: list[str]) -> None:
        self._width = len(columns)
        self._free = [index for index, name in enumerate(columns) if name in _FREE_TEXT]
        self._checks = [(i, _PATTERNS[name]) for i, name in enumerate(columns) if name in _PATTERNS]
        self._submit = columns.index("submit")
        last = self._width - (1 if columns[-1] else 2)
        self._ends_in_text = last in self._free
        first_free = self._free[0] if self._free else self._width
        self._leading = [check for check in self._checks if check[0] < first_free]

    def begins_record(self, cells: list[str]) -> bool:
        """Whether a line is the start of a record, and so not the rest of the one before."""
        matches = sum(bool(fits(cells[i])) for i, fits in self._leading if i < len(cells) - 1)
        if not self._free or matches * 2 > len(self._leading):
            return True
        if self._leading or len(cells) < self._width:
            return False
        return bool(_PATTERNS["submit"](self.aligned(cells)[self._submit]))

    def continues_last(self, cells: list[str]) -> bool:
        """Whether a short line is more of the text with which a record ends."""
        return self._ends_in_text and not any(
            fits(cells[index]) for index, fits in self._checks if index < len(cells) - 1
        )

    def aligned(self, cells: list[str]) -> list[str]:
        """Give stray pipes to the free-text columns so that most other cells look as they should.

        The columns between two free ones shift together, and never less than those before them.
        """
        extra = len(cells) - self._width
        if not extra or not self._free or (extra > _MOST_STRAY_PIPES and len(self._free) > 1):
            return cells
        bounds = [*self._free, self._width]
        best: list[tuple[int, tuple[int, ...]]] = [(0, ())] * (extra + 1)
        for low, high in pairwise(self._free):
            checks = [check for check in self._checks if low < check[0] < high]
            for shift in range(extra + 1):
                score = best[shift][0] + sum(bool(fits(cells[i + shift])) for i, fits in checks)
                option = (score, (*best[shift][1], shift))
                best[shift] = option if not shift or score > best[shift - 1][0] else best[shift - 1]
        record, shifts = cells[: bounds[0]], pairwise((0, *best[extra][1], extra))
        for (low, high), (before, shift) in zip(pairwise(bounds), shifts, strict=True):
            record.append("|".join(cells[low + before : low + shift + 1]))
            record += cells[low + shift + 1 : high + shift]
        return record


def is_ruler(line: str) -> bool:
    return line.count("-") > 3 and not line.strip("- ")


def cutter(header: str, ruler: str) -> Callable[[str], list[str]]:
    """A function that cuts a line of fixed-width output, even one that has slipped sideways."""
    spans = [match.span() for match in re.finditer("-+", ruler)]
    end = spans[-1][1]
    slices = itemgetter(*(slice(*span) for span in spans), slice(0, 0))
    gaps = itemgetter(*(stop for _, stop in spans), end)
    blanks = (" ",) * (len(spans) + 1)
    flush_right = [bool(header[stop - 1 : stop].strip()) for _, stop in spans]

    def cut(text: str) -> list[str]:
        text = text.rstrip()
        length, text = len(text), text.ljust(end + 1)
        if (length == end or length < spans[-1][0]) and gaps(text) == blanks:
            cells = slices(text)[:-1]
        else:
            edges = _edges(text.ljust(end + max(_SHIFTS) + 1), spans, flush_right)
            cells = [text[low:high] for low, high in pairwise((0, *edges[:-1], None))]
        return [cell.strip() for cell in cells]

    return cut


def _edges(text: str, spans: list[tuple[int, int]], flush_right: list[bool]) -> tuple[int, ...]:
    """Where the cells end, such that no word is split and the shift changes as seldom as it can."""
    paths: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for (start, stop), right in zip(spans, flush_right, strict=True):
        least, cheapest = min(paths.values())
        # Of two equally good readings, prefer the one that shifts at an earlier column.
        changing, before, paths = (least + 2 + stop / len(text), cheapest), paths, {}
        for shift in _SHIFTS:
            cost, edges = min(before.get(shift, changing), changing)
            if (edge := stop + shift) > 0:
                loose = (
                    right and text[edge - 1] == " " and text[max(start + shift, 0) : edge].strip()
                )
                paths[shift] = (cost + 9 * (text[edge] != " ") + 5 * bool(loose), (*edges, edge))
    return min(paths.values())[1]


def fixed_width(lines: Iterable[str], first: int, cut: Callable[[str], list[str]]) -> Records:
    for line, text in enumerate(lines, first):
        if text.strip("- \t"):
            yield line, cut(text)
