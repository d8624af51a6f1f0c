"""DeepBoot's experiments: our results beside those of its simulator, and what lending costs.

Every run is params/deepboot.toml on DeepBoot's workloads with Pollux's measured profiles. The
first table translates the flags of each row of expected.csv into settings.
"""

import csv
from collections.abc import Iterator
from functools import cache
from typing import Any

from benchmarks.measure import data_folder, print_table
from emulator import Emulation

FIGURES = ("Training JCT, s", "Request JCT, s", "Hit rate")
_POLICIES = {"dp": "deepboot", "optimus": "optimus-oracle"}
_VARIANTS: dict[str, dict[str, Any]] = {
    '`lending = "gpu"`': {},
    '`lending = "gpu"`, `confined`': {"inference.confined": True},
    '`lending = "node"`': {"inference.lending": "node"},
    '`lending = "none"`': {"inference.lending": "none"},
    '`placement = "random"`': {"inference.placement": "random"},
    "`protect_scale = 8`": {"inference.protect_scale": 8},
    "`cache = false`": {"inference.cache": False},
    "`fast_rescale = false`": {"training.fast_rescale": False},
    **{
        f"`{name}`": {"scheduler.policy": name}
        for name in ("afs", "aryl", "tiresias", "optimus-oracle", "pollux", "headway")
    },
    "`pollux`, `joint`": {"scheduler.policy": "pollux", "scheduler.options.joint": True},
}


def reference_inputs(workload: str) -> dict[str, Any]:
    return {
        "workload.trace": str(data_folder() / "deepboot" / f"{workload}.csv"),
        "workload.profiles": str(data_folder() / "pollux" / "profiles"),
    }


def settings_for(flags: str) -> dict[str, Any]:
    words = flags.split()
    given = dict(zip(words[::2], words[1::2], strict=True))
    return {
        "scheduler.policy": _POLICIES.get(given["--policy"], given["--policy"]),
        "cluster.nodes": int(given.get("--min-nodes", 16)),
        "inference.cache": given["--AISS"] == "1",
        "inference.lending": "node" if given.get("--ARYL") == "1" else "gpu",
        "inference.protect_scale": float(given.get("--protect_times", 1)),
        "training.fast_rescale": given["--AFE"] == "1",
    }


def reference_rows() -> list[dict[str, Any]]:
    columns = ("avg_train_jct", "avg_infer_jct", "infer_hit_rate")
    with (data_folder() / "deepboot" / "expected.csv").open(newline="") as file:
        return [
            {
                "workload": row["workload"],
                "variant": row["variant"],
                "flags": row["original_flags"],
                "figures": tuple(float(row[name]) if row[name] else None for name in columns),
            }
            for row in csv.DictReader(file)
        ]


def figures(summary: dict[str, Any]) -> tuple[float | None, ...]:
    training, requests = summary["by_kind"]["elastic"], summary["by_kind"].get("inference", {})
    hit_rate = requests.get("hit_rate")
    return round(training["avg_jct"], 1), requests.get("avg_jct"), hit_rate and round(hit_rate, 3)


@cache
def run_flags(workload: str, flags: str) -> tuple[float | None, ...]:
    return figures(Emulation("deepboot", reference_inputs(workload) | settings_for(flags)).finish())


def _beside_the_original() -> Iterator[list[str]]:
    rows = reference_rows()
    repaired = {row["flags"] for row in rows if row["variant"] == "repaired"}
    for row in sorted(rows, key=lambda row: row["variant"] != "repaired"):
        if row["variant"] == "repaired" or row["flags"] not in repaired:
            pairs = zip(run_flags(row["workload"], row["flags"]), row["figures"], strict=True)
            cells = [
                f"{ours:g} / {theirs:.5g} ({ours / theirs - 1:+.1%})" if theirs else ""
                for ours, theirs in pairs
            ]
            yield [f"`{row['flags']}`", row["variant"], *cells]


def _trade_offs() -> Iterator[list[object]]:
    for name, settings in _VARIANTS.items():
        summary = Emulation("deepboot", reference_inputs("small") | settings).finish()
        requests, lending = summary["by_kind"]["inference"], summary["lending"]
        yield [
            name,
            *figures(summary),
            requests["p99_jct"],
            f"{requests['within_target']:.1%}",
            lending["gpus_taken_back"],
            round(lending["held_idle_gpu_seconds"] / 3600),
        ]


def main() -> None:
    print_table(("Flags", "Row", *(f"{f}: ours / theirs" for f in FIGURES)), _beside_the_original())
    more = ("Request p99, s", "Within 10 s", "GPUs taken back", "Held idle, GPU-h")
    print_table(("Changed from the shipped params", *FIGURES, *more), _trade_offs())


if __name__ == "__main__":
    main()
