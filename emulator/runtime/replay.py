"""Checking that a run repeats from its journal, with no scheduler."""

import csv
import json
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from emulator.components.replayer import Divergence
from emulator.config.loading import Overrides, parse_overrides
from emulator.outputs.folder import (
    ALLOCATIONS,
    JOBS,
    MANIFEST,
    PARAMS,
    STATS,
    SUMMARY,
    RunFolder,
    claim,
)
from emulator.outputs.journal import JOURNAL
from emulator.runtime.launch import rare_collections
from emulator.runtime.repeat import repeat
from emulator.runtime.resume import columns_of
from emulator.runtime.stored import MOVABLE, StoredRun
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt

_NOT_RESULTS = ("runtime", "version", "notes")


@dataclass
class Verdict:
    until: float
    """The emulated time up to which the run was repeated."""
    difference: str | None


def replay(folder: Path, out: Path | None = None, moved: Overrides = None) -> Verdict:
    """Repeat a run, into `out` if given, and compare the outputs. `moved` has inputs' new paths."""
    run = StoredRun(folder, moved)
    for key in parse_overrides(moved).keys() - run.moved.keys():
        raise InputError(f"--set {key}: a replay takes only a new place for {', '.join(MOVABLE)}")
    if not (folder / JOURNAL).is_file():
        raise InputError(f"{folder / JOURNAL}: no such file")
    stages, end = run.stages(), run.journal_end()
    limit, last_round = run.time_reached(), float(end.round)
    if run.finished:
        limit = last_round = math.inf
    elif run.summary is not None:
        last_round = max(last_round, run.summary.get("decisions") or 0)
    with ExitStack() as stack:
        stack.enter_context(rare_collections())
        path, lock = claim(out or Path(stack.enter_context(tempfile.TemporaryDirectory())), "")
        stack.callback(lock.release)
        sink = RunFolder(path, columns_of(stages), escape=run.text_escaped)
        stack.callback(sink.release)
        sink.keeps_journal = False
        sink.begin(run.manifest)
        for name in (MANIFEST, PARAMS, JOURNAL) if out else ():
            shutil.copyfile(folder / name, path / name)
        try:
            state = repeat(run, stages, sink, limit=limit, last_round=last_round)
        except Divergence as divergence:
            first = _first_difference(folder, path, whole=False) or str(divergence)
            return Verdict(0.0, first + run.corrections())
        sink.flush()
        difference = _first_difference(folder, path, whole=run.finished)
        if difference is None and run.finished and run.summary:
            difference = _compare(SUMMARY, run.summary, json.loads((path / SUMMARY).read_bytes()))
        return Verdict(state.world.now, difference and difference + run.corrections())


def _first_difference(recorded: Path, repeated: Path, *, whole: bool) -> str | None:
    """Unless `whole`, only as far as both go, and without what stopping early adds."""
    found = []
    for name, time_key in ((ALLOCATIONS, "time"), (JOBS, "finished"), (STATS, "time")):
        pairs = (zip_longest if whole else zip)(
            *(_rows(f / name, whole) for f in (recorded, repeated))
        )
        for line, (was, now) in enumerate(pairs, 1 if name == STATS else 2):
            if difference := _compare(f"{name} line {line}", was or {}, now or {}):
                time = min(_number(row.get(time_key)) for row in (was, now) if row is not None)
                found.append(
                    (time, f"{difference}, at {time:.12g} s" if time < math.inf else difference)
                )
                break
    return min(found, key=lambda each: each[0])[1] if found else None


def _compare(where: str, was: Data, now: Data) -> str | None:
    if was == now:
        return None
    if not was or not now:
        return f"{where}: only the {'recorded run' if was else 'replay'} has this line"
    job = was.get("job") or was.get("id")
    for key, value in was.items():
        if key in _NOT_RESULTS or str(key).startswith("wall_") or value == now.get(key):
            continue
        if value and isinstance(value, dict) and now.get(key) and isinstance(now[key], dict):
            # A later version may have added figures at any depth.
            if difference := _compare(f"{where}: {key}", value, now[key]):
                return difference
        else:
            subject = f"{key} of job {excerpt(job)}" if job else key
            return f"{where}: {subject} was {excerpt(value)}, and is now {excerpt(now.get(key))}"
    return None


def _rows(path: Path, whole: bool) -> Iterator[Data]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        lines = (line for line in file if line.endswith("\n"))
        if path.name != STATS:
            yield from (
                r for r in csv.DictReader(lines) if whole or r.get("status") != "unfinished"
            )
            return
        held = None
        for line in lines:
            if held is not None:
                yield held
            try:
                held = dict(json.loads(line))
            except (ValueError, TypeError):
                held = {"text": line}
        if whole and held is not None:
            yield held


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.inf
