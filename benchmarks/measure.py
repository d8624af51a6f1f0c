"""Measuring whole processes on a machine whose speed drifts."""

import heapq
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "benchmarks" / ".work"
REFERENCE_SECONDS = 0.39
"""What `reference_loop` takes on the machine to which CPU times are scaled."""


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


def measure(command: Sequence[object], cwd: Path = ROOT) -> Cost:
    """Run a command, timing the reference loop twice before it and twice after."""
    loops = [reference_loop(), reference_loop()]
    began = time.perf_counter()
    with tempfile.NamedTemporaryFile("r") as usage:
        metered = [sys.executable, "-IS", ROOT / "benchmarks" / "usage.py", usage.name, *command]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.run([*map(str, metered)], cwd=cwd, text=True, **pipes)
        wall, printed = time.perf_counter() - began, process.stdout
        if process.returncode:
            raise RuntimeError(f"{command} ended with status {process.returncode}:\n{printed}")
        cpu, mib = map(float, usage.read().split())
    loops += [reference_loop(), reference_loop()]
    return Cost(cpu, cpu * REFERENCE_SECONDS * len(loops) / sum(loops), wall, mib, printed)


def set_flags(overrides: Mapping[str, object]) -> list[str]:
    return [part for key, value in overrides.items() for part in ("--set", f"{key}={value}")]


def run_command(params: str, overrides: Mapping[str, object], out: Path) -> list[str]:
    return [sys.executable, "-m", "emulator", "run", params, *set_flags(overrides), f"--out={out}"]


def measure_run(params: str, overrides: Mapping[str, object]) -> tuple[Cost, dict[str, Any]]:
    """The cost and the summary of `emulator run`. Values are written as for `--set`."""
    with tempfile.TemporaryDirectory() as scratch:
        cost = measure(run_command(params, overrides, Path(scratch)))
        return cost, json.loads(Path(scratch, "summary.json").read_text())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time as the rows come."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
