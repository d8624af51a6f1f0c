"""What knowing the network gains.

First the placers: the Philly trace under FIFO, in racks of 8 nodes with 4:1 uplinks, at the default
communication share of 0.15. Then `headway` on generated workloads (seeds 1 to 4; it was tuned on
seeds from 101), beside itself with the tree hidden from it.
"""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from benchmarks.measure import data_folder, print_table
from emulator import Decision, Emulation, View
from emulator.policies.headway.policy import Headway


class BlindHeadway(Headway):
    def decide(self, view: View) -> Decision:
        view.topology = None
        return super().decide(view)


def racks(size: int, oversubscription: int) -> dict[str, Any]:
    level = {"name": "rack", "size": size, "oversubscription": oversubscription}
    return {"topology.node_uplink": 100, "topology.levels": [level]}


def placers() -> Iterator[list[object]]:
    trace = {"workload.trace": data_folder() / "philly" / "philly.csv", **racks(8, 4)}
    for nodes in (256, 96):
        for placer in ("topology", "best-fit", "spread"):
            overrides = {**trace, "cluster.nodes": nodes, "scheduler.options.placement": placer}
            summary = Emulation("replay", overrides).finish()
            yield [
                nodes,
                f"`{placer}`",
                f"{summary['avg_jct']:,.0f}",
                f"{summary['network_time'] / 3600:,.0f}",
                f"{summary['level_spanned']['cluster']:,}",
                f"{summary['full_uplinks']['rack']:.1%}",
            ]


def headway() -> Iterator[list[object]]:
    for size, oversubscription in ((4, 2), (4, 4), (4, 8), (2, 4)):
        runs = [{**racks(size, oversubscription), "seed": seed} for seed in range(1, 5)]
        blind, aware = (
            fmean(Emulation("pollux", run, policy=policy).finish()["avg_jct"] for run in runs)
            for policy in (BlindHeadway, Headway)
        )
        change = f"{aware:,.0f} ({aware / blind - 1:+.1%})"
        yield [size, f"{oversubscription}:1", f"{blind:,.0f}", change]


def main() -> None:
    figures = ("Mean JCT (s)", "Lost (h)", "Jobs across racks", "Time with a full rack uplink")
    print_table(("Nodes", "Placer", *figures), placers())
    print_table(("Nodes a rack", "Uplinks", "Mean JCT, tree hidden (s)", "Tree seen"), headway())
