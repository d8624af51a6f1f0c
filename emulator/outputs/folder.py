"""The run folder: choosing it, claiming it and writing it."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import structlog
import tomli_w

from emulator.cluster.records import ALLOCATION_COLUMNS, JOB_COLUMNS
from emulator.outputs import FORMAT
from emulator.outputs.files import AppendFile, write_atomically
from emulator.outputs.rows import allocation_lines, job_lines
from emulator.outputs.sink import Sink
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError
from emulator.version import VERSION

LOGS = Path("logs")
STATS, JOBS, ALLOCATIONS, CLUSTER, LOG = APPENDED = (
    "exp-stats.txt",
    "jobs.csv",
    "allocations.csv",
    "cluster.jsonl",
    "run.log",
)
MANIFEST, PARAMS, SUMMARY, ENDPOINT = "run.json", "params.toml", "summary.json", "endpoint"
_ALL = (*APPENDED, MANIFEST, PARAMS, SUMMARY, ENDPOINT)

_encode_line = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


def check_unused(path: Path) -> None:
    try:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: the output folder is a file")
        for name in _ALL:
            if os.path.lexists(path / name):
                raise InputError(
                    f"{path}: the output folder already holds a run ({name}); choose another"
                )
    except OSError as error:
        raise InputError(f"{path}: cannot use the output folder: {error.strerror}") from None


def claim(out: Path | None, label: str) -> Path:
    """Create the folder `out`, or a new one under `logs/`, so that no other run can take it."""
    try:
        path = out or _new_log_folder(label)
        check_unused(path)
        path.mkdir(parents=True, exist_ok=True)
        (path / STATS).touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{out or LOGS}: cannot use the output folder: {error.strerror}") from None
    if out is None:
        _point_latest_at(path)
    return path


def _new_log_folder(label: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^A-Za-z0-9.]+', '-', label)}"
    LOGS.mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        path = LOGS / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _point_latest_at(path: Path) -> None:
    latest, draft = LOGS / "latest", LOGS / f".latest-{path.name}"
    if latest.is_symlink() or not latest.exists():
        with suppress(OSError):  # some file systems have no links
            draft.symlink_to(path.name, target_is_directory=True)
            draft.replace(latest)


class RunFolder(Sink):
    def __init__(self, path: Path, extra_columns: Sequence[str]) -> None:
        self.path = path
        self._extra_columns = extra_columns
        self._files = {name: AppendFile(path / name) for name in APPENDED}
        self._log = structlog.wrap_logger(
            self,
            processors=[
                structlog.processors.TimeStamper("iso", key="wall_time"),
                structlog.processors.JSONRenderer(),
            ],
            wrapper_class=structlog.BoundLogger,
        )

    def begin(self, params: Data, about: Data, endpoint: str | None) -> None:
        """Write what is known before the first event."""
        with self._writing():
            manifest = {"format": FORMAT, "version": VERSION, **about}
            write_atomically(self.path / PARAMS, tomli_w.dumps(params).encode())
            write_atomically(self.path / MANIFEST, _json_file(manifest))
            self._files[JOBS].write(",".join((*JOB_COLUMNS, *self._extra_columns)) + "\n")
            self._files[ALLOCATIONS].write(",".join(ALLOCATION_COLUMNS) + "\n")
            self._log.msg("run started", level="info", policy=about["policy"], version=VERSION)
            for note in about["notes"]:
                self._log.msg("note", level="warning", note=note)
            self.flush()
            if endpoint is not None:
                write_atomically(self.path / ENDPOINT, endpoint.encode())

    def msg(self, line: str) -> None:
        """Where structlog delivers a rendered line."""
        self._files[LOG].write(line + "\n")

    def write(self, batch: Data) -> None:
        if jobs := batch.get("jobs"):
            self._files[JOBS].write(job_lines(jobs, self._extra_columns))
        if allocations := batch.get("allocations"):
            self._files[ALLOCATIONS].write(allocation_lines(allocations))
        for change in batch.get("cluster", ()):
            self._files[CLUSTER].write(_encode_line(change) + "\n")
        for entry in batch.get("log", ()):
            self._log.new().bind(**{k: v for k, v in entry.items() if k != "self"}).msg(
                entry["event"]
            )

    def write_slot(self, line: Data) -> None:
        self._files[STATS].write(_encode_line(line) + "\n")

    def publish_slots(self) -> None:
        if not self.failure:
            try:
                self._files[STATS].flush()
            except OSError as error:
                raise self._fail(error) from None

    def flush(self) -> None:
        if not self.failure:
            with self._writing():
                for file in self._files.values():
                    file.flush()

    def close(self, summary: Data) -> None:
        level = "error" if summary["status"] == "failed" else "info"
        self._log.msg("run ended", level=level, status=summary["status"], reason=summary["reason"])
        try:
            self.flush()
            with self._writing():
                write_atomically(self.path / SUMMARY, _json_file(summary))
        finally:
            for file in self._files.values():
                file.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._fail(error) from None

    def _fail(self, error: OSError) -> RunError:
        # Writing on after a lost batch would leave a hole in the files.
        self.failure = f"{self.path}: cannot write the run folder: {error.strerror}"
        return RunError(self.failure)


def _json_file(value: Data) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()
