"""A sweep's folder: a run folder for each point, and what a later call needs to go on."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path

from emulator.analysis import reading
from emulator.analysis.labels import differing_keys, shown
from emulator.analysis.measures import Measure, figures_of
from emulator.analysis.reading import SWEEP, is_sweep
from emulator.analysis.results import Result
from emulator.analysis.sweep.grid import Grid, Point
from emulator.analysis.sweep.inputs import digest
from emulator.analysis.sweep.pool import OPENED
from emulator.analysis.tables import csv_text
from emulator.analysis.writing import write
from emulator.config.schema import FROM_PYTHON
from emulator.outputs.folder import SUMMARY
from emulator.outputs.lock import FolderLock
from emulator.runtime.setup import with_defaults
from emulator.support.data import Data
from emulator.support.errors import InputError

SWEEP_FORMAT = 1
POINT, RESULTS, REPORT = "point.json", "results.csv", "report.html"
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
    metrics: dict[str, float | None] = field(default_factory=dict)
    """The values of the user's own figures."""

    @property
    def figures(self) -> dict[str, float | None]:
        return figures_of(self.summary) | self.metrics

    @property
    def failure(self) -> str:
        point = ", ".join(f"{key}={shown(value)}" for key, value in self.values.items())
        return f"{point}: {self.error}"

    def result(self, sweep: Path) -> Result:
        run = Result(sweep / self.run, self.summary)
        run.figures |= self.metrics
        return run


@dataclass
class SweepAbout:
    """What `sweep.json` has beside the keys and the points."""

    targets: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    metrics: list[Measure] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    what_if: list[str] = field(default_factory=list)


def read_sweep(path: Path) -> tuple[Data, list[PointResult]]:
    """`sweep.json`, and the rows of the latest call."""
    sweep = reading.read_json(path / SWEEP)
    try:
        return sweep, [
            PointResult(
                p["values"], p["run"], _summary(path, p["run"]), p["error"], p.get("metrics", {})
            )
            for p in sweep["points"]
        ]
    except (KeyError, TypeError):
        raise InputError(f"{path / SWEEP}: this is not the record of a sweep") from None


def stored_metrics(sweep: Data) -> dict[str, Measure]:
    return {each["key"]: Measure(**each) for each in sweep.get("metrics", ())}


def result_records(keys: Sequence[str], rows: Sequence[PointResult]) -> list[Data]:
    """The rows of `results.csv`. All have the same columns."""
    figures = [row.figures for row in rows]
    blank = dict.fromkeys(key for each in figures for key in each)
    return [
        {
            **{key: _cell(row.values[key]) for key in keys},
            "run": row.run,
            "status": "failed" if row.error else row.summary.get("status"),
            "error": row.error,
            "oracle": row.summary.get("oracle"),
            **blank,
            **each,
        }
        for row, each in zip(rows, figures, strict=True)
    ]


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
                self._record([], SweepAbout())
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
        inputs, opened = self._inputs(point), record.get("opened", {})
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
            "inputs": self._inputs(point),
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

    def write_results(self, rows: Sequence[PointResult], about: SweepAbout) -> None:
        keys = list(self._grid.axes)
        records = result_records(keys, rows)
        header = list(records[0]) if records else [*keys, "run", "status", "error", "oracle"]
        write(self.path / RESULTS, csv_text(header, [list(each.values()) for each in records]))
        self._record(rows, about)

    def _record(self, rows: Sequence[PointResult], about: SweepAbout) -> None:
        points = [
            {"values": row.values, "run": row.run, "error": row.error, "metrics": row.metrics}
            for row in rows
        ]
        record = {"keys": list(self._grid.axes), **asdict(about), "points": points}
        write(self.path / SWEEP, _json(record))

    def _inputs(self, point: Point) -> dict[str, str | None]:
        inputs = self._hashes(point.files)
        if point.policy:
            inputs[point.tables["scheduler"]["policy"]] = point.policy.digest
        return inputs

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
                both = (with_defaults(tables, now) for tables in (record.get("params", {}), now))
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
    if name == exact.lower() and FROM_PYTHON not in repr(ordered):
        return name
    return f"{name}-{sha256(repr(ordered).encode()).hexdigest()[:8]}"


def _cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    return value.removeprefix(FROM_PYTHON) if isinstance(value, str) else value


def _json(record: Data) -> str:
    return json.dumps({"format": SWEEP_FORMAT, **record}, indent=2, default=str) + "\n"
