"""The waits of a Slurm site's runs by group: beside history, and beside a what-if."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from emulator.support.data import Data

if TYPE_CHECKING:
    import pandas as pd

    from emulator.analysis.results import Result

GROUPS = {"partition": "partition", "qos": "QOS", "account": "account", "size": "size"}
"""The columns of `first_waits` to group by, with what each is called."""
_MOST_PARTITIONS = 8
_SIZES = (0, 1, 4, 16, 64, 256, 1024, 4096)


def site_figures(summaries: Sequence[Data]) -> list[str]:
    """If all the runs are of sites, the keys to judge by: the wait overall, then by partition."""
    if not summaries or not all("by_partition" in summary for summary in summaries):
        return []
    partitions = summaries[0]["by_partition"]
    busiest = sorted(partitions, key=lambda name: -partitions[name]["started"])[:_MOST_PARTITIONS]
    shown = [name for name in partitions if name in busiest and partitions[name]["started"]]
    each = [f"by_partition.{name}.avg_first_wait" for name in shown if len(shown) > 1]
    return ["avg_first_wait", "p95_first_wait", *each, "avg_jct"]


def first_waits(run: "Result") -> "pd.DataFrame":
    """For each measured job that started: its `wait`, its `real` one if known, and the `GROUPS`."""
    import pandas as pd

    window = run.about.get("measured", {"start": 0.0, "length": None})
    end = window["start"] + (window["length"] or math.inf)
    jobs = run.jobs[run.jobs["submitted"].between(window["start"], end, inclusive="left")]
    jobs = jobs.dropna(subset="started").reindex(
        columns=["submitted", "started", "recorded_start", "partition", "qos", "account", "cpus"]
    )
    labels = [f"{low + 1:,} to {high:,} CPUs" for low, high in pairwise(_SIZES)]
    labels = ["1 CPU", *labels[1:], f"over {_SIZES[-1]:,} CPUs"]
    return pd.DataFrame(
        {
            "wait": jobs["started"] - jobs["submitted"],
            "real": jobs["recorded_start"] - jobs["submitted"],
            **{key: jobs[key].map(_name) for key in ("partition", "qos", "account")},
            "size": pd.cut(jobs["cpus"], [*_SIZES, math.inf], labels=labels),
        }
    )


def _name(cell: object) -> str:
    """pandas reads a column of numbered accounts as numbers, and an empty cell as NaN."""
    if isinstance(cell, float):
        return "(none)" if math.isnan(cell) else f"{cell:.15g}"
    return str(cell)
