"""The report's charts of requests and pods."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import ChartSet, Run, Runs, of_kind
from emulator.analysis.report.steps import BINS, Steps


def charts(runs: Runs) -> Iterator[Chart]:
    if not runs.have("inference"):
        return
    yield from runs.distribution(
        "inference-latency",
        "Request latency",
        "Latency",
        {"": lambda jobs: of_kind(jobs, "inference")["jct"]},
    )
    shares = {
        "within the latency target": partial(_share_served, column="requests_within_target"),
        "by a cached pod": partial(_share_served, column="cache_hits"),
    }
    yield from runs.over_time(
        "inference-served", "Requests served", "Of those served (%)", shares, y_top=100
    )
    pods = {state: f"pods_{state}" for state in ("running", "protected", "sleeping")}
    yield from runs.over_time("inference-pods", "Pods by state", "Count (pods)", pods)
    yield from runs.over_time(
        "inference-lent", "GPUs lent to training", "On loan (GPUs)", {"": "gpus_on_loan"}
    )


def _share_served(run: Run, column: str) -> Steps | None:
    part, served = run.slots(column), run.slots("requests_served")
    if part is None or served is None or not len(served.values):
        return None
    bins = min(BINS, len(served.values))  # a slot alone has too few requests for a share
    some, every = part.binned(bins)[0], served.binned(bins)[0]
    edges = np.linspace(0, served.edges[-1], bins + 1)
    return Steps(edges, 100 * some / np.where(every > 0, every, np.nan))


CHARTS = ChartSet("Inference", charts)
