"""Generated rigid jobs under `fifo` on `inline`, checkpoints on.

Jobs are sized as in the demo and last 30 minutes on average. Nodes have 8 GPUs. The load is the
offered one: at 0.9 hardly a job waits, and at 1.1 nearly all do.
"""

from benchmarks.measure import measure_run, print_table

MEAN_GPU_SECONDS = (0.5 + 2 * 0.22 + 4 * 0.17 + 8 * 0.09 + 16 * 0.02) * 1800


def main() -> None:
    def rows():
        for load in (0.9, 1.1):
            smaller = None
            for jobs, nodes in ((100_000, 1000), (1_000_000, 10_000)):
                overrides = {
                    "hub.transport": "inline",
                    "cluster.nodes": nodes,
                    "cluster.gpu": 8,
                    "workload.jobs": jobs,
                    "workload.interval": MEAN_GPU_SECONDS / (nodes * 8 * load),
                }
                cost, summary = measure_run("demo", overrides)
                assert summary["completed"] == jobs
                growth = f"{cost.scaled / smaller:.1f}" if smaller else ""
                smaller = cost.scaled
                yield (
                    f"{jobs:,}",
                    f"{nodes:,}",
                    load,
                    f"{cost.scaled:.1f}",
                    growth,
                    f"{cost.mib:.0f}",
                )

    print_table(("Jobs", "Nodes", "Load", "CPU s", "Over the smaller", "MiB"), rows())
