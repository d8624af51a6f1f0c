"""Measuring whole processes on a machine whose speed drifts."""

import heapq
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "benchmarks" / ".work"
REFERENCE_SECONDS = 0.39
"""What `reference_loop` takes on the machine to which CPU times are scaled."""
TURN_SECONDS = 4
Interlude = Callable[[], object] | None


class Skipped(Exception):
    """A benchmark lacks something that it needs."""


@dataclass
class Cost:
    cpu: float
    """User and system seconds, child processes included."""
    scaled: float
    """The same on the reference machine."""
    wall: float
    mib: float
    """Peak resident memory."""
    output: str


def data_folder() -> Path:
    if not os.environ.get("EMULATOR_DATA"):
        raise Skipped("EMULATOR_DATA does not name the folder of reference data")
    return Path(os.environ["EMULATOR_DATA"]).resolve()


def reference_loop() -> float:
    began = time.process_time()
    heap: list[Any] = []
    for i in range(400_000):
        heapq.heappush(heap, (i * 7919 % 10007, i, {"id": i}))
        if len(heap) > 500:
            heapq.heappop(heap)
    return time.process_time() - began


def measure(command: Sequence[object], cwd: Path = ROOT, interlude: Interlude = None) -> Cost:
    """Run a command, timing the reference loop twice before it and twice after.

    With an `interlude`, the command is stopped every few seconds for that and for the loop, so
    that all three meet the same drift.
    """
    loops = [reference_loop(), reference_loop()]
    began = time.perf_counter()
    with tempfile.NamedTemporaryFile("r") as usage:
        metered = [sys.executable, "-IS", ROOT / "benchmarks" / "usage.py", usage.name, *command]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([*map(str, metered)], cwd=cwd, process_group=0, **pipes) as process:
            try:
                while (printed := _output(process, TURN_SECONDS if interlude else None)) is None:
                    os.killpg(process.pid, signal.SIGSTOP)
                    loops.append(reference_loop())
                    interlude()
                    os.killpg(process.pid, signal.SIGCONT)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        wall = time.perf_counter() - began
        if process.returncode:
            raise RuntimeError(f"{command} ended with status {process.returncode}:\n{printed}")
        cpu, mib = map(float, usage.read().split())
    loops += [reference_loop(), reference_loop()]
    return Cost(cpu, cpu * REFERENCE_SECONDS * len(loops) / sum(loops), wall, mib, printed)


def _output(process: subprocess.Popen[str], seconds: float | None) -> str | None:
    """All that it printed, or None if it is still running after so long."""
    try:
        return process.communicate(timeout=seconds)[0]
    except subprocess.TimeoutExpired:
        return None


@contextmanager
def one_core() -> Iterator[None]:
    """Virtual cores drift apart, so runs that are compared should share one. Linux only."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def set_flags(overrides: Mapping[str, object]) -> list[str]:
    return [part for key, value in overrides.items() for part in ("--set", f"{key}={value}")]


def run_command(params: str, overrides: Mapping[str, object], out: Path) -> list[str]:
    return [sys.executable, "-m", "emulator", "run", params, *set_flags(overrides), f"--out={out}"]


def measure_run(
    params: str, overrides: Mapping[str, object], interlude: Interlude = None
) -> tuple[Cost, dict[str, Any]]:
    """The cost and the summary of `emulator run`. Values are written as for `--set`."""
    with tempfile.TemporaryDirectory() as scratch:
        cost = measure(run_command(params, overrides, Path(scratch)), interlude=interlude)
        return cost, json.loads(Path(scratch, "summary.json").read_text())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time as the rows come."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
