"""Starting a run as a process, and reading what it uses from /proc."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import ROOT, Skipped, run_command

EXTERNAL = {"scheduler.policy": "external", "scheduler.endpoint": "tcp://127.0.0.1:*"}


@contextmanager
def started(command: list[str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def running(params: str, overrides: Mapping[str, object], out: Path):
    return started(run_command(params, overrides, out))


def attached(policy: str, run: Path):
    wait_until((run / "endpoint").exists)
    return started([sys.executable, "-m", "emulator", "attach", policy, "--endpoint", str(run)])


def wait_until(condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the run did not get that far")
        time.sleep(0.002)


def slot_lines(run: Path) -> list[dict]:
    stats = run / "exp-stats.txt"
    return [json.loads(line) for line in stats.read_text().splitlines()] if stats.exists() else []


def usage(pid: int) -> dict[str, float]:
    folder = Path(f"/proc/{pid}")
    if not folder.exists():
        raise Skipped("this needs Linux's /proc")
    fields = (folder / "stat").read_text().rpartition(")")[2].split()
    return {
        "cpu": (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
        "threads": int(fields[17]),
        "mib": int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / (1 << 20),
        "files": len(os.listdir(folder / "fd")),
    }


def percentile(values: list[float], percent: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * percent / 100))]
