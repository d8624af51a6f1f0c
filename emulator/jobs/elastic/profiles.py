"""Reading an application from a folder of measurements, laid out as Pollux's are."""

import csv
import math
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from emulator.jobs.elastic.application import Application, Counts, Curves
from emulator.jobs.elastic.batches import Limits
from emulator.jobs.elastic.step_times import MeasuredStepTimes, Point, canonical
from emulator.support.errors import InputError, excerpt
from emulator.support.text import read_text

_MOST_BYTES = 64 << 20
_MOST_TITLE_LINES = 50
_TIMES = ("local_bsz", "step_time", "sync_time")
_VALIDATION = re.compile(r"validation-([1-9]\d{0,8})\.csv")


def measured_types(folder: Path) -> list[str]:
    """The types of GPU that have step times of their own, as in Sia's folders."""
    return sorted(file.stem.removeprefix("placements-") for file in folder.glob("placements-*.csv"))


def read_profile(folder: Path, gpu_type: str = "") -> Application:
    try:
        files = [(file.name, file.stat()) for file in sorted(folder.glob("*.csv"))]
    except OSError as error:
        raise InputError(f"{error.filename}: {str(error.strerror).lower()}") from None
    versions = tuple((name, stat.st_mtime_ns, stat.st_size) for name, stat in files)
    return _read(folder, f"-{gpu_type}.csv" if gpu_type else ".csv", versions)


@lru_cache(maxsize=64)
def _read(folder: Path, ending: str, files: tuple[tuple[str, int, int], ...]) -> Application:
    """`files` holds times and sizes, so that a changed profile is read again."""
    placements = list(_placements(folder / f"placements{ending}"))
    if not placements:
        raise InputError(f"{folder}/placements{ending}: no measurements follow the header")
    scalability = list(_scalability(folder / f"scalability{ending}"))
    batches = sorted(int(named[1]) for file in files if (named := _VALIDATION.fullmatch(file[0])))
    if not batches:
        raise InputError(f"{folder}: there is no validation-BATCH.csv, as in validation-128.csv")
    paths = [folder / f"validation-{batch}.csv" for batch in batches]
    progress, curves = zip(*map(_validation, paths), strict=True)
    for path, ends in zip(paths, progress, strict=True):
        if len(ends) != len(progress[0]):
            first = f"{paths[0].name} has {len(progress[0])}"
            raise InputError(f"{path}: it has {len(ends)} epochs, but {first}")
    local_batches = [point[0] for _, point in placements]
    step_times = MeasuredStepTimes(placements, scalability)
    return Application(
        folder.name,
        Limits(batches[0], batches[-1], min(local_batches), max(local_batches)),
        [min(ends) for ends in zip(*progress, strict=True)],
        step_times,
        dict(zip(batches, curves, strict=True)),
        measured=step_times,
        one_gpu_batches=[point[0] for counts, point in placements if counts == (1,)],
        measured_nodes=step_times.most_nodes,
    )


def _placements(path: Path) -> Iterator[tuple[Counts, Point]]:
    for line, (placement, *times) in _rows(path, "placement", *_TIMES):
        counts = _counts(placement)
        if counts is None:
            cause = f"placement {placement:g} should be one digit from 1 to 9 for each node"
            raise _error(path, line, cause)
        yield counts, _point(path, line, *times)


@cache
def _counts(placement: float) -> Counts | None:
    digits = f"{placement:.0f}"
    if "0" in digits or len(digits) > 15 or not placement.is_integer():
        return None
    return canonical(tuple(map(int, digits)))


def _scalability(path: Path) -> Iterator[tuple[tuple[int, int], Point]]:
    for line, (nodes, gpus, *times) in _rows(path, "num_nodes", "num_replicas", *_TIMES):
        if not (nodes.is_integer() and gpus.is_integer() and 1 <= nodes <= gpus):
            raise _error(path, line, f"{gpus:g} replicas cannot run on {nodes:g} nodes")
        yield (int(nodes), int(gpus)), _point(path, line, *times)


def _point(path: Path, line: int, local_batch: float, step: float, sync: float) -> Point:
    if local_batch < 1 or not local_batch.is_integer():
        raise _error(path, line, f"local_bsz {local_batch:g} is not a whole number above 0")
    if sync >= step:
        raise _error(path, line, "sync_time should be below step_time, which includes it")
    return int(local_batch), step, sync


def _validation(path: Path) -> tuple[list[float], Curves]:
    rows: list[list[float]] = []
    for line, row in _rows(path, "progress", "grad_sqr", "grad_var", "iteration"):
        if row[0] <= (rows[-1][0] if rows else 0):
            raise _error(path, line, "progress is cumulative, and should rise in every epoch")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: no epochs follow the header")
    progress, *curves = zip(*rows, strict=True)
    return list(progress), Curves(*curves)


def _rows(path: Path, *columns: str) -> Iterator[tuple[int, list[float]]]:
    """Each line's number, and its values in these columns."""
    lines = read_text(path, _MOST_BYTES).split("\n")
    header_line, delimiter, header = _header(path, lines, columns)
    places = [header.index(column) for column in columns]
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if not "".join(cells).strip():
                continue
            line = header_line + reader.line_num
            if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
                raise _error(path, line, f"{len(cells)} values under {len(header)} columns")
            if delimiter != ",":
                cells = [cell.replace(",", ".") for cell in cells]
            yield line, [_number(path, line, header[place], cells[place]) for place in places]
    except csv.Error as error:
        raise _error(path, header_line + reader.line_num, str(error)) from None


def _header(path: Path, lines: list[str], columns: tuple[str, ...]) -> tuple[int, str, list[str]]:
    nearest, missing = 1, list(columns)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for delimiter in ",;\t|":
            cells = line.lower().rstrip(delimiter + " ").split(delimiter)
            header = ["_".join(cell.strip(' "#').split()) for cell in cells]
            lacking = [column for column in columns if column not in header]
            if not lacking:
                return number, delimiter, header
            if len(lacking) < len(missing):
                nearest, missing = number, lacking
    raise _error(path, nearest, f"the header lacks the column {', '.join(missing)}")


def _number(path: Path, line: int, column: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise _error(path, line, f"{column} {excerpt(text)} is not a number from 0 up")
    return value


def _error(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}: line {line}: {cause}")
