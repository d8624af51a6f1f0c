"""The report's charts of the network."""

from collections.abc import Iterator

from emulator.analysis.report.charts import Chart
from emulator.analysis.report.runs import ChartSet, Runs

_PREFIX = "full_uplinks_"


def charts(runs: Runs) -> Iterator[Chart]:
    keys = [key for run in runs for key in run.result.stats if str(key).startswith(_PREFIX)]
    if not keys:
        return
    yield from runs.over_time(
        "topology-full",
        "Full uplinks",
        "Full (links, mean over a slot)",
        {str(key).removeprefix(_PREFIX): str(key) for key in keys},
        note="A job that sends as fast as its nodes can fills their uplinks, and loses nothing.",
    )
    lost = {"": lambda jobs: jobs.get("network_time")}
    yield from runs.distribution("topology-lost", "Time lost to the network", "Time lost", lost)
    yield from runs.by_group(
        "topology-levels",
        "Time lost to the network, by level",
        ("level_spanned", "Highest level spanned"),
        ("network_time", "Mean time lost", "s"),
    )


CHARTS = ChartSet("Network", charts)
