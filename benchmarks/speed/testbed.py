"""One Python client against `testbed` in real time: how soon a submission is acknowledged,
whether its job is in the next line of `exp-stats.txt`, and how many it can make in a second.

The sustained rate counts until every job has also arrived and been put to the scheduler.
"""

import tempfile
import time
from pathlib import Path

import emulator
from benchmarks.live import percentile, running, slot_lines, usage, wait_until
from benchmarks.measure import print_table

TIMED, FLOOD, BATCH = 500, 6000, 100
JOB = {"gpus": 1, "duration": 0.002}


def main() -> None:
    header = ("Transport", "Median ms", "p99 ms", "In the next line", "Jobs/s singly")
    header += ("Run's CPU µs a job", f"Jobs/s by {BATCH}")
    print_table(header, map(_measured, ("threads", "inline", "zmq")))


def _measured(transport: str) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        with running("testbed", {"hub.transport": transport}, folder) as process:
            wait_until((folder / "command-endpoint").exists)
            with emulator.connect(folder) as run:
                delays, missed = _delays(run, folder)
                before = usage(process.pid)["cpu"]
                singly = _rate(run, lambda: run.submit(**JOB), FLOOD, 1)
                cost = (usage(process.pid)["cpu"] - before) / FLOOD
                batched = _rate(run, lambda: run.submit_many([JOB] * BATCH), FLOOD // BATCH, BATCH)
    median, tail = (f"{percentile(delays, p) * 1000:.2f}" for p in (50, 99))
    rates = f"{singly:,.0f}", f"{cost * 1e6:.0f}", f"{batched:,.0f}"
    return transport, median, tail, f"{TIMED - missed} of {TIMED}", *rates


def _delays(run, folder: Path) -> tuple[list[float], int]:
    """Also how many jobs were missing from the first line that was written after their reply."""
    delays, lines_before = [], []
    for _ in range(TIMED):
        began = time.perf_counter()
        run.submit(**JOB)
        delays.append(time.perf_counter() - began)
        lines_before.append(len(slot_lines(folder)))
        time.sleep(0.012)
    wait_until(lambda: len(slot_lines(folder)) > lines_before[-1])
    lines = slot_lines(folder)
    return delays, sum(lines[at]["num_submit_jobs"] <= n for n, at in enumerate(lines_before))


def _rate(run, submit, times: int, jobs: int) -> float:
    began = time.perf_counter()
    for _ in range(times):
        submit()
    wait_until(lambda: all(job["state"] != "submitted" for job in run.queue()))
    return times * jobs / (time.perf_counter() - began)
