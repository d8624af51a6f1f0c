"""Real traces under several policies, and how far each run is from what was recorded.

Every run is `params/replay.toml` with the trace, the cluster and the policy set. The error is the
mean over jobs of the difference, without its sign, between the emulated and the recorded wait.
"""

from collections.abc import Iterator

from benchmarks.measure import data_folder, print_table
from emulator import Emulation

PHILLIPS = "sacct/xdmod_phillips_noheader.psv"
ALIBABA = "alibaba-gpu-2023/openb_pod_list_default.csv"
ALL = ("recorded", "fifo", "backfill")


def rows() -> Iterator[tuple[object, ...]]:
    folder = data_folder() / "traces"
    inferred = {"cluster.infer": True}
    listed = {"cluster.node_list": folder / "alibaba-gpu-2023/openb_node_list_all_node.csv"}
    for label, trace, overrides, policies in (
        ("XDMoD phillips", PHILLIPS, inferred, ALL),
        ("its partition `black`", PHILLIPS, {**inferred, "trace.where": "partition=black"}, ALL),
        ("Alibaba 2023", ALIBABA, listed, ALL),
        ("NASA iPSC", "swf/NASA-iPSC-1993-3.1-cln.swf", inferred, ALL[1:]),
    ):
        for policy in policies:
            given = {**overrides, "workload.trace": folder / trace, "scheduler.policy": policy}
            summary = Emulation("replay", given).finish()
            waits = [f"{summary[f'{figure}_wait']:,.0f}" for figure in ("avg", "p50", "p95")]
            errors = ["", ""]
            if check := summary.get("recorded"):
                error = check["mean_absolute_error"]
                errors = [f"{error['wait']:,.0f}", f"{error['utilisation']['cpu']:.2%}"]
            yield label, f"`{policy}`", f"{summary['completed']:,}", *waits, *errors


def main() -> None:
    figures = ("Mean wait, s", "Median", "p95", "Error in wait, s", "Error in use of cores")
    print_table(("Trace", "Policy", "Completed", *figures), rows())


if __name__ == "__main__":
    main()
