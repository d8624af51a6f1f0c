"""The Philly trace under FIFO on 256 nodes, in racks of 8 with 4:1 uplinks, and with no topology.

Every job has the default communication share of 0.15.
"""

from collections.abc import Iterator

from benchmarks.measure import data_folder, measure_run, one_core, print_table

RACKS = {
    "topology.node_uplink": 100,
    "topology.levels": '[{name = "rack", size = 8, oversubscription = 4}]',
}


def rows() -> Iterator[tuple[str, ...]]:
    base = {"workload.trace": data_folder() / "philly" / "philly.csv", "cluster.nodes": 256}
    without, _ = measure_run("replay", base)
    yield "No topology", f"{without.scaled:.1f}", "1"
    for placer in ("topology", "best-fit", "spread"):
        cost, _ = measure_run("replay", {**base, **RACKS, "scheduler.options.placement": placer})
        yield f"`{placer}`", f"{cost.scaled:.1f}", f"{cost.scaled / without.scaled:.2f}"


def main() -> None:
    with one_core():
        print_table(("Run", "CPU s", "Over no topology"), rows())
