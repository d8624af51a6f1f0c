"""Mean JCT in seconds on Pollux's eight workloads, beside the published results.

Runs use `params/pollux.toml` with the measured profiles, unless a column says catalogue. Exact JCTs
are those equal to the published one for the same job. Fairness is the mean over workloads of each
one's figure. With `--genetic`, the only table compares the two searches, which takes minutes.
"""

import csv
import sys
import time
from collections.abc import Iterator
from functools import cache
from statistics import mean
from typing import Any

from benchmarks.measure import data_folder, print_table
from emulator import Emulation

WORKLOADS = [f"workload-{number}" for number in range(1, 9)]
PUBLISHED_NAMES = {"pollux": "pollux", "tiresias": "tiresias", "optimus-oracle": "optimus"}
AVOIDANCE = "scheduler.options.avoid_interference"


def reference_inputs(load: str, workload: str) -> dict[str, Any]:
    folder = data_folder() / "pollux"
    trace = folder / f"workloads-{load}" / f"{workload}.csv"
    return {"workload.trace": str(trace), "workload.profiles": str(folder / "profiles")}


def published(table: str, **wanted: str) -> list[dict[str, str]]:
    lines = (data_folder() / "pollux" / "expected" / f"{table}.csv").read_text().splitlines()
    return [row for row in csv.DictReader(lines) if wanted.items() <= row.items()]


def published_mean(table: str, **wanted: str) -> float:
    return mean(float(row["avg_jct"]) for row in published(table, **wanted))


@cache
def runs(load: str, *settings: tuple[str, Any]) -> list[tuple[dict[str, Any], dict[str, float]]]:
    """Each workload's summary, and its JCTs by job. A setting of None is left out."""
    results = []
    for workload in WORKLOADS:
        overrides = reference_inputs(load, workload) | dict(settings)
        run = Emulation("pollux", {key: v for key, v in overrides.items() if v is not None})
        results.append((run.finish(), {job["id"]: job["jct"] for job in run.records.jobs}))
    return results


def figure(key: str, load: str, *settings: tuple[str, Any]) -> float:
    return mean(summary[key] for summary, _ in runs(load, *settings))


def against(target: float, load: str, *settings: tuple[str, Any]) -> str:
    ours = figure("avg_jct", load, *settings)
    return f"{ours:.1f} ({ours / target - 1:+.1%})"


def exact(load: str, policy: str) -> str:
    rows = published("jct_per_job", load=load, policy=PUBLISHED_NAMES[policy])
    ours = dict(zip(WORKLOADS, runs(load, ("scheduler.policy", policy)), strict=True))
    same = sum(ours[row["workload"]][1][row["job"]] == float(row["jct"]) for row in rows)
    return f"{same} of {len(rows)}" if rows else ""


def policy_rows() -> Iterator[list[object]]:
    for load in ("1.0", "0.5"):
        for policy, name in PUBLISHED_NAMES.items():
            target = published_mean("avg_jct_by_load", load=load, policy=name)
            chosen = "scheduler.policy", policy
            row = [load, f"`{policy}`", f"{target:.1f}", against(target, load, chosen)]
            catalogue = against(target, load, chosen, ("workload.profiles", None))
            yield [*row, exact(load, policy), catalogue]


def tail_rows() -> Iterator[list[object]]:
    for policy in PUBLISHED_NAMES:
        keys = ("p99_jct", "avg_finish_time_fairness", "p99_finish_time_fairness")
        p99, *fairness = (figure(key, "1.0", ("scheduler.policy", policy)) for key in keys)
        yield [f"`{policy}`", f"{p99:.0f}", *(f"{value:.2f}" for value in fairness)]


def interval_rows() -> Iterator[list[object]]:
    for slot in (30, 60, 120, 240, 480):
        target = published_mean("avg_jct_by_interval", interval_s=str(slot))
        yield [slot, f"{target:.1f}", against(target, "1.0", ("clock.slot", slot))]


def interference_rows() -> Iterator[list[object]]:
    for avoidance, slowdown in (("on", "0.5"), ("off", "0"), ("off", "0.25"), ("off", "0.5")):
        # With avoidance the slowdown cannot matter, so only 0 was published.
        shown = "0" if avoidance == "on" else slowdown
        target = published_mean("avg_jct_by_interference", avoidance=avoidance, slowdown=shown)
        settings = (AVOIDANCE, avoidance == "on"), ("training.interference", float(slowdown))
        yield [avoidance, slowdown, f"{target:.1f}", against(target, "1.0", *settings)]


def autoscaling_rows() -> Iterator[list[object]]:
    clusters = {
        "16 nodes": (("scheduler.policy", "pollux"),),
        "4 to 16 nodes": (("cluster.nodes", 4), ("cluster.max_nodes", 16)),
    }
    for label, settings in clusters.items():
        yield [
            label,
            *(f"{figure(key, '0.5', *settings):.1f}" for key in ("avg_jct", "node_hours")),
        ]


def search_rows() -> Iterator[list[object]]:
    wanted = {"load": "0.5", "workload": "workload-5"}
    target = published_mean("avg_jct_by_load", policy="pollux", **wanted)
    for search in ("dynamic", "genetic"):
        overrides = reference_inputs(**wanted) | {"scheduler.options.search": search}
        began = time.process_time()
        jct = Emulation("pollux", overrides).finish()["avg_jct"]
        yield [search, f"{target:.1f}", f"{jct:.1f}", f"{time.process_time() - began:.0f}"]


def main() -> None:
    if "--genetic" in sys.argv:
        print_table(["Search", "Published", "Ours", "CPU s"], search_rows())
        return
    print_table(["Load", "Policy", "Published", "Ours", "Exact JCTs", "Catalogue"], policy_rows())
    print_table(["Policy at load 1", "p99 JCT", "Mean fairness", "p99 fairness"], tail_rows())
    print_table(["Slot (s)", "Published", "Ours"], interval_rows())
    print_table(["Avoidance", "Interference", "Published", "Ours"], interference_rows())
    print_table(["Cluster at load 0.5", "Mean JCT", "Node-hours"], autoscaling_rows())


if __name__ == "__main__":
    main()
