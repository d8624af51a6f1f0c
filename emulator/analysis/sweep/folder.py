"""A sweep's folder: a run folder for each point, and what a later call needs to go on."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from emulator.analysis import reading
from emulator.analysis.labels import differing_keys, shown
from emulator.analysis.measures import figures_of
from emulator.analysis.sweep.grid import Grid, Point
from emulator.analysis.sweep.inputs import digest
from emulator.analysis.sweep.pool import OPENED
from emulator.analysis.tables import csv_text
from emulator.analysis.writing import write
from emulator.outputs.folder import SUMMARY
from emulator.outputs.lock import FolderLock
from emulator.runtime.setup import load_params
from emulator.support.data import Data
from emulator.support.errors import InputError

SWEEP_FORMAT = 1
SWEEP, POINT, RESULTS, REPORT = "sweep.json", "point.json", "results.csv", "report.html"
_DRAFTS, _EARLIER = ".running", "earlier"
_LONGEST_NAME = 120


@dataclass
class PointResult:
    """What came of a point."""

    values: Data
    run: str
    """The name of its folder; empty if it has none."""
    summary: Data
    error: str = ""


def is_sweep(path: Path) -> bool:
    return os.path.isfile(path / SWEEP)


def read_sweep(path: Path) -> tuple[Data, list[PointResult]]:
    """`sweep.json`, and the rows of the latest call."""
    sweep = reading.read_json(path / SWEEP)
    try:
        return sweep, [
            PointResult(p["values"], p["run"], _summary(path, p["run"]), p["error"])
            for p in sweep["points"]
        ]
    except (KeyError, TypeError):
        raise InputError(f"{path / SWEEP}: this is not the record of a sweep") from None


def runs_in(paths: Sequence[Path]) -> list[Path]:
    """The runs that paths name, each once. A sweep's folder stands for the runs that finished."""
    folders: dict[str, Path] = {}
    for path in paths:
        inside = [path]
        if is_sweep(path):
            inside = [
                path / row.run for row in read_sweep(path)[1] if row.summary and not row.error
            ]
        for folder in inside:
            folders.setdefault(os.path.realpath(folder), folder)
    return list(folders.values())


def _summary(path: Path, run: str) -> Data:
    return reading.read_json(path / run / SUMMARY) if run else {}


class SweepFolder:
    def __init__(self, path: Path, grid: Grid) -> None:
        """Checks that the folder is new, or holds this same sweep. Writes nothing."""
        self.path, self._grid = path, grid
        self._digests: dict[Path, str | None] = {}
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{path}: the output folder is a file")
        if is_sweep(path):
            self._check_same_sweep()
        elif reading.is_run(path) or any(os.path.lexists(path / n) for n in (RESULTS, REPORT)):
            raise InputError(f"{path}: the output folder holds other results; choose another")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.path}: cannot use the folder: {error.strerror}") from None
        lock = FolderLock(self.path)
        try:
            if not is_sweep(self.path):
                self._record([], [], [])
            shutil.rmtree(self.path / _DRAFTS, ignore_errors=True)
            yield
        finally:
            shutil.rmtree(self.path / _DRAFTS, ignore_errors=True)
            lock.release()

    def finished(self, point: Point) -> PointResult | None:
        """The point's row, if it has been run to the end on the files as they are now."""
        name = _name(point.values)
        summary = _summary(self.path, name)
        record = reading.read_json(self.path / name / POINT)
        inputs, opened = self._hashes(point.files), record.get("opened", {})
        unchanged = record.get("inputs") == inputs and opened == self._hashes(map(Path, opened))
        if summary.get("status") == "finished" and unchanged:
            return PointResult(point.values, name, summary)
        return None

    def draft(self, point: Point) -> Path:
        """Where the point is run. Only a run that has ended gets its final name."""
        return self.path / _DRAFTS / _name(point.values)

    def adopt(self, point: Point, error: str) -> PointResult:
        draft = self.draft(point)
        if not draft.exists():
            return PointResult(point.values, "", {}, error)
        record = {
            "values": point.values,
            "params": point.tables,
            "inputs": self._hashes(point.files),
            "opened": reading.read_json(draft / OPENED),
        }
        (draft / OPENED).unlink(missing_ok=True)
        write(draft / POINT, _json(record))
        final = self.path / draft.name
        if os.path.lexists(final):
            (self.path / _EARLIER).mkdir(exist_ok=True)
            places = (self.path / _EARLIER / f"{final.name}-{n}" for n in itertools.count(1))
            final.rename(next(place for place in places if not place.exists()))
        draft.rename(final)
        return PointResult(point.values, final.name, _summary(self.path, final.name), error)

    def write_results(
        self, rows: Sequence[PointResult], targets: Sequence[str], findings: Sequence[str]
    ) -> None:
        figures = [figures_of(row.summary) for row in rows]
        columns = list(dict.fromkeys(key for each in figures for key in each))
        keys = list(self._grid.axes)
        lines = [
            [
                *(_cell(row.values[key]) for key in keys),
                row.run,
                "failed" if row.error else row.summary["status"],
                row.error,
                row.summary.get("oracle"),
                *map(each.get, columns),
            ]
            for row, each in zip(rows, figures, strict=True)
        ]
        header = [*keys, "run", "status", "error", "oracle", *columns]
        write(self.path / RESULTS, csv_text(header, lines))
        self._record(rows, targets, findings)

    def _record(
        self, rows: Sequence[PointResult], targets: Sequence[str], findings: Sequence[str]
    ) -> None:
        points = [{"values": row.values, "run": row.run, "error": row.error} for row in rows]
        record = {"keys": list(self._grid.axes), "targets": targets, "findings": findings}
        write(self.path / SWEEP, _json({**record, "points": points}))

    def _hashes(self, files: Iterable[Path]) -> dict[str, str | None]:
        """Each as it was when first asked for, which is before the runs that read it."""
        hashes = {}
        for path in files:
            if path not in self._digests:
                self._digests[path] = digest(path)
            hashes[str(path)] = self._digests[path]
        return hashes

    def _check_same_sweep(self) -> None:
        keys = read_sweep(self.path)[0].get("keys", [])
        if sorted(keys) != sorted(self._grid.axes):
            raise InputError(
                f"{self.path}: the folder holds a sweep of {', '.join(keys)}; choose another"
            )
        for file in sorted(self.path.glob(f"[!.]*/{POINT}")):
            if _summary(self.path, file.parent.name).get("status") != "finished":
                continue
            record = reading.read_json(file)
            if now := self._grid.point(record.get("values", {})).tables:
                # Loading the stored params fills in the defaults of keys that a later version
                # added.
                both = (
                    load_params(tables).resolved() for tables in (record.get("params", {}), now)
                )
                if changed := differing_keys([reading.flatten(tables) for tables in both]):
                    raise InputError(
                        f"{self.path}: the folder holds a sweep with another {changed[0]};"
                        " choose another"
                    )


def _name(values: Data) -> str:
    """Readable, and with a hash wherever the readable part alone might not be distinct."""
    ordered = sorted(values.items())
    exact = ",".join(f"{key}={_cell(value)}" for key, value in ordered)
    short = ",".join(f"{key}={shown(value)}" for key, value in ordered)
    name = re.sub(r"[^A-Za-z0-9_.=,-]+", "_", short)[:_LONGEST_NAME]
    if name == exact.lower():
        return name
    return f"{name}-{sha256(repr(ordered).encode()).hexdigest()[:8]}"


def _cell(value: object) -> object:
    return json.dumps(value, default=str) if isinstance(value, dict | list) else value


def _json(record: Data) -> str:
    return json.dumps({"format": SWEEP_FORMAT, **record}, indent=2, default=str) + "\n"
