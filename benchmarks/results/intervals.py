"""How often the 95% intervals of `compare` hold the true difference.

One GPU serves 300 jobs under FIFO, with Poisson arrivals and exponential durations, at half load.
The other contender's GPU is 1.5 times as fast. This is an M/M/1 queue that starts empty, whose
expected mean JCT follows exactly from a Markov chain. 2,000 seeds of each are emulated, and split
into trials.
"""

import math

import numpy as np

from benchmarks.measure import print_table
from emulator import Emulation
from emulator.analysis.compare.intervals import Interval, over_jobs, over_seeds

SEEDS, JOBS, INTERVAL, DURATION, SPEEDS = 2000, 300, 100.0, 50.0, (1.0, 1.5)


def expected_mean_jct(duration: float) -> float:
    """A job that finds n others takes n + 1 durations. The next event is a departure with p."""
    p = INTERVAL / (INTERVAL + duration)
    step = np.zeros((JOBS + 1, JOBS + 1))
    for found in range(JOBS):
        step[found, 1 : found + 2] = (1 - p) * p ** np.arange(found, -1, -1)
        step[found, 0] = p ** (found + 1)
    finds, total = np.eye(JOBS + 1)[0], 0.0
    for _ in range(JOBS):
        total += finds @ np.arange(1, JOBS + 2) * duration
        finds = finds @ step
    return total / JOBS


def emulated_jcts(seed: int, speed: float) -> list[float]:
    workload = {
        "jobs": JOBS,
        "arrival": "poisson",
        "interval": INTERVAL,
        "duration": {"dist": "exponential", "mean": DURATION},
        "gpus": 1,
    }
    cluster = {"nodes": 1, "gpu": 1, "speed": speed}
    run = Emulation(
        {"seed": seed, "clock": {"slot": 1e5}, "cluster": cluster, "workload": workload}
    )
    run.finish()
    return [job["jct"] for job in run.records.jobs]


def main() -> None:
    slow, fast = (np.array([emulated_jcts(s, speed) for s in range(SEEDS)]) for speed in SPEEDS)
    differences = slow - fast
    truth = expected_mean_jct(DURATION / SPEEDS[0]) - expected_mean_jct(DURATION / SPEEDS[1])
    print(f"The true difference is {truth:.2f} s; all seeds give {differences.mean():.2f} s.\n")

    def row(name: str, intervals: list[Interval | None]) -> list[object]:
        share = np.mean([bool(each and each.low <= truth <= each.high) for each in intervals])
        error = math.sqrt(share * (1 - share) / len(intervals))
        return [name, f"{len(intervals):,}", f"{share:.1%} ± {error:.1%}"]

    means = differences.mean(axis=1)
    rows = [
        row(f"{count} seeds", [over_seeds(trial) for trial in means.reshape(-1, count).tolist()])
        for count in (2, 5, 10)
    ]
    rows.append(row("one run each, by job", [over_jobs(each) for each in differences.tolist()]))
    print_table(["Interval", "Trials", "Covered, with its standard error"], rows)


if __name__ == "__main__":
    main()
