"""`headway` against `pollux` and `dl2-optimus`, with the measured profiles.

Each figure is a mean over workloads: Pollux's eight at loads 0.5 and 1, eight generated ones
(seeds 1 to 8) at each load, and DL2's ten small traces. The defaults were tuned on generated
workloads with seeds from 101. "On slots" is `between_slots = false`. It takes some ten minutes.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from benchmarks.measure import data_folder, print_table
from emulator import Emulation

Overrides = dict[str, Any]
PUBLISHED = {0.5: 1534.0, 1.0: 2751.1}
LOADS = (0.5, 1.0, 1.5, 2.0, 2.5)
HEADWAY = {"scheduler.policy": "headway"}
ON_SLOTS = HEADWAY | {"scheduler.options.between_slots": False}


def means(params: str, workloads: Sequence[Overrides], policy: Overrides) -> tuple[float, float]:
    """Of the mean JCT and of its 99th percentile."""
    summaries = [Emulation(params, each | policy).finish() for each in workloads]
    assert all(summary["completed"] == summary["jobs"] for summary in summaries)
    return fmean(s["avg_jct"] for s in summaries), fmean(s["p99_jct"] for s in summaries)


def against(value: float, base: float) -> str:
    return f"{value:,.0f} ({value / base - 1:+.1%})"


def compared(params: str, workloads: Sequence[Overrides], rival: str) -> list[str]:
    (base, base_p99), (ours, our_p99), (on_slots, _) = (
        means(params, workloads, each) for each in ({"scheduler.policy": rival}, HEADWAY, ON_SLOTS)
    )
    tails = [f"{base_p99:,.0f}", against(our_p99, base_p99)]
    return [f"{base:,.0f}", against(ours, base), against(on_slots, base), *tails]


def header(first: str, rival: str) -> list[str]:
    return [first, f"`{rival}`", "`headway`", "On slots", f"p99, `{rival}`", "p99, `headway`"]


def main() -> None:
    pollux, dl2 = data_folder() / "pollux", data_folder() / "dl2"
    measured = {"workload.profiles": pollux / "profiles"}

    def published(load: float) -> list[str]:
        traces = sorted((pollux / f"workloads-{load}").glob("*.csv"))
        row = compared("pollux", [measured | {"workload.trace": t} for t in traces], "pollux")
        return [f"{load:g} ({PUBLISHED[load]:,.0f})", *row]

    def generated(load: float) -> list[str]:
        workloads = [measured | {"workload.load": load, "seed": seed} for seed in range(1, 9)]
        return [f"{load:g}", *compared("pollux", workloads, "pollux")]

    def servers(name: str, overrides: Overrides) -> list[str]:
        traces = sorted((dl2 / "traces").glob("small-*.csv"))
        workloads = [{"workload.profiles": dl2, "workload.trace": t, **overrides} for t in traces]
        return [name, *compared("dl2", workloads, "dl2-optimus")]

    settings = {
        "`params/dl2.toml`": {},
        "5% noise, 30 s restarts": {"ps.noise": 0.05, "cluster.restart_delay": 30},
    }
    print_table(header("Settings", "dl2-optimus"), (servers(*each) for each in settings.items()))
    print_table(header("Load (published mean)", "pollux"), map(published, PUBLISHED))
    print_table(header("Load", "pollux"), map(generated, LOADS))


if __name__ == "__main__":
    main()
