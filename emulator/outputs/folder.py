"""The run folder: choosing it, claiming it and writing it."""

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import tomli_w
from pydantic_core import to_json

from emulator.engine.records import ALLOCATION_COLUMNS, JOB_COLUMNS, Batch, CommandRecord
from emulator.outputs import FORMAT
from emulator.outputs.addresses import ENDPOINT as ENDPOINT
from emulator.outputs.checkpoints import write_checkpoint
from emulator.outputs.files import AppendFile, write_atomically
from emulator.outputs.journal import HEADER, JOURNAL, mark_as_having_commands, packed_entries
from emulator.outputs.lines import About
from emulator.outputs.lock import FolderLock
from emulator.outputs.rows import allocation_lines, job_lines
from emulator.outputs.sink import Sink
from emulator.protocol import Checkpoint, Fields
from emulator.support.compiled import engine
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
MANIFEST, PARAMS, SUMMARY = "run.json", "params.toml", "summary.json"
_ALL = (*APPENDED, JOURNAL, MANIFEST, PARAMS, SUMMARY, ENDPOINT)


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


def claim(out: Path | None, label: str) -> tuple[Path, FolderLock]:
    """Create the folder `out`, or a new one under `logs/`, so that no other run can take it."""
    try:
        path = out or new_log_folder(label)
        check_unused(path)
        path.mkdir(parents=True, exist_ok=True)
        lock = FolderLock(path)
        check_unused(path)
    except OSError as error:
        raise InputError(f"{out or LOGS}: cannot use the output folder: {error.strerror}") from None
    if out is None:
        _point_latest_at(path)
    return path, lock


def describe_run(path: Path, params: Data, about: About) -> None:
    """Write what a run is, from which it can be resumed however early it dies."""
    text = tomli_w.dumps(params)
    if about.get("history"):
        text = "# A branch: these hold from the last time under `history` in run.json.\n" + text
    manifest = {"format": FORMAT, "version": VERSION, "text_escaped": True, **about}
    try:
        write_atomically(path / MANIFEST, _json_file(manifest))
        write_atomically(path / PARAMS, text.encode())
    except OSError as error:
        raise RunError(f"{path}: cannot write the run folder: {error.strerror}") from None


def new_log_folder(label: str) -> Path:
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
    def __init__(
        self,
        path: Path,
        extra_columns: Sequence[str],
        keep_checkpoints: int = 2,
        *,
        escape: bool = True,
    ) -> None:
        self.path = path
        self._escape = escape
        self._extra_columns = extra_columns
        self._keep_checkpoints = keep_checkpoints
        self._rewriting = False
        self._has_commands = False
        self.keeps_journal = True
        self.syncs_commands = False
        with self._writing():
            self._journal = AppendFile(path / JOURNAL)
            self._files = {name: AppendFile(path / name) for name in APPENDED}

    def begin(self, about: About) -> None:
        """Write what comes before the first event."""
        self._files[JOBS].write(",".join((*JOB_COLUMNS, *self._extra_columns)) + "\n")
        self._files[ALLOCATIONS].write(",".join(ALLOCATION_COLUMNS) + "\n")
        if not self._journal.size:
            self._journal.write_bytes(HEADER)
        self.log("run started", policy=about["policy"], version=VERSION, engine=engine())
        for note in about["notes"]:
            self.log("note", "warning", note=note)
        self.flush()

    def announce(self, endpoint: str | None) -> None:
        if endpoint is not None:
            with self._writing():
                write_atomically(self.path / ENDPOINT, endpoint.encode())

    def rewrite_from(self, sizes: Mapping[str, int], journal_size: int) -> None:
        """Write the files anew from these sizes on, as drafts until `commit`.

        Meanwhile the journal is the source of decisions, so nothing is added to it.
        """
        self._rewriting, self.keeps_journal = True, False
        with self._writing():
            self._journal.cut(journal_size)
            if sizes.get(JOBS):  # An earlier version may have begun it, with fewer columns.
                with (self.path / JOBS).open(encoding="utf-8") as jobs:
                    self._extra_columns = jobs.readline().strip().split(",")[len(JOB_COLUMNS) :]
            for name, file in self._files.items():
                file.divert(sizes.get(name, 0))

    def commit(self) -> None:
        self._rewriting, self.keeps_journal = False, True
        with self._writing():
            (self.path / SUMMARY).unlink(missing_ok=True)
            for file in self._files.values():
                file.commit()

    def log(self, event: str, level: str = "info", **fields: object) -> None:
        self._write_log({"level": level, **fields, "event": event})

    def _write_log(self, entry: Fields) -> None:
        stamp = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        self._files[LOG].write(json.dumps({**entry, "wall_time": stamp}, default=repr) + "\n")

    def write(self, batch: Batch) -> None:
        if jobs := batch.get("jobs"):
            self._files[JOBS].write(job_lines(jobs, self._extra_columns, self._escape))
        if allocations := batch.get("allocations"):
            self._files[ALLOCATIONS].write(allocation_lines(allocations, self._escape))
        if "journal" in batch and self.keeps_journal:
            self._journal.write_bytes(packed_entries(batch["journal"]))
        for change in batch.get("cluster", ()):
            self._files[CLUSTER].write_bytes(_json_line(change))
        for entry in batch.get("log", ()):
            self._write_log(entry)

    def write_slot(self, line: Fields) -> None:
        self._files[STATS].write_bytes(_json_line(line))

    def write_commands(self, record: CommandRecord) -> None:
        with self._writing():
            if not self._has_commands:
                mark_as_having_commands(self._journal.path)
                self._has_commands = True
            self._journal.write_bytes(packed_entries([record]))
            self._journal.flush()
            if self.syncs_commands:
                self._journal.sync()

    def publish_slots(self) -> None:
        if not self.failure:
            try:
                self._files[STATS].flush()
            except OSError as error:
                raise self._fail(error) from None

    def flush(self) -> None:
        if not self.failure:
            with self._writing():
                for file in (self._journal, *self._files.values()):
                    file.flush()

    def save(self, checkpoint: Checkpoint) -> None:
        if self.failure:
            return
        with self._writing():
            for file in (self._journal, *self._files.values()):
                file.sync()
            sizes = {file.path.name: file.size for file in (self._journal, *self._files.values())}
            write_checkpoint(self.path, {**checkpoint, "sizes": sizes}, self._keep_checkpoints)

    def close(self, summary: Data) -> None:
        if self._rewriting and summary["status"] != "finished":
            return  # the files stay as they were found
        if self._rewriting:
            self.commit()
        level = "error" if summary["status"] == "failed" else "info"
        self.log("run ended", level, status=summary["status"], reason=summary["reason"])
        self.flush()
        with self._writing():
            write_atomically(self.path / SUMMARY, _json_file(summary))

    def release(self) -> None:
        for file in (self._journal, *self._files.values()):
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


def _json_line(value: Fields) -> bytes:
    return to_json(value) + b"\n"  # five times as fast as the json module


def _json_file(value: Fields) -> bytes:
    return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()
