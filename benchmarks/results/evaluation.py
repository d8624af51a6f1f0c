"""A paper's evaluation: 4 policies, 3 loads and 5 seeds, with one policy and one metric of our own.

Each difference and interval of `compare` is set beside what scipy gives from the runs' own files.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import emulator
from benchmarks.measure import data_folder, print_table
from emulator.policies.ordering import fixed_key, start_skipping

FIGURES = ["avg_jct", "p95_jct", "avg_wait", "p95_wait", "makespan", "avg_bounded_slowdown"]


@fixed_key
def by_size(job: emulator.JobView) -> float:
    return job.gpus


class SmallestFirst(emulator.Policy):
    only_when_waiting = fixed_sizes = True

    def decide(self, view: emulator.View) -> emulator.Decision:
        plan = view.plan()
        start_skipping(view, plan, by_size, emulator.best_fit)
        return plan.decision()


def big_wait(jobs: pd.DataFrame) -> float:
    return float(jobs.query("gpus >= 8")["wait"].mean())


def checked(params: str, fixed: dict[str, object], key: str, loads: list[float]) -> list[object]:
    with tempfile.TemporaryDirectory() as out:
        runs = emulator.sweep(
            params,
            fixed,
            policies=["fifo", "backfill", "sjf", SmallestFirst],
            vary={key: loads},
            seeds=5,
            metrics={"big_wait": lambda run: big_wait(run.jobs)},
            out=out,
        )
        table = emulator.compare(runs, figures=[*FIGURES, "big_wait"])
        own = pd.DataFrame(
            json.loads(Path(out, name, "summary.json").read_text())
            | {"big_wait": big_wait(pd.read_csv(Path(out, name, "jobs.csv"))), "load": load}
            for name, load in zip(runs["run"], runs[key], strict=True)
        )
    by_cell, errors = own.set_index(["load", "policy", "seed"]).sort_index(), []
    for row in table[table["policy"] != "fifo"].to_dict("records"):
        ours, theirs = (by_cell.loc[row[key], p][row["figure"]] for p in (row["policy"], "fifo"))
        interval = stats.ttest_rel(ours, theirs).confidence_interval()
        expected = np.array([(ours - theirs).mean(), *interval])
        found = np.array([row["difference"], row["low"], row["high"]])
        errors.append(abs(found - expected).max() / max(abs(expected).max(), 1))
    used = own[own["policy"] == "fifo"].groupby("load", sort=False)["utilisation"]
    shares = [f"{np.mean([each['gpu'] for each in group]):.0%}" for _, group in used]
    return [len(errors), f"{np.max(errors):.0e}", ", ".join(shares)]


def main() -> None:
    philly = {
        "workload.trace": data_folder() / "philly" / "philly.csv",
        "trace.window": "4d",
        "measure.warm_up": "6h",
        "clock.slot": 3600,
    }
    print_table(
        ["Jobs", "Differences", "Largest relative error", "GPU utilisation under fifo, by load"],
        [
            ["generated", *checked("demo", {}, "workload.interval", [240, 180, 150])],
            ["windows of Philly", *checked("replay", philly, "trace.load", [1, 2, 4])],
        ],
    )


if __name__ == "__main__":
    main()
