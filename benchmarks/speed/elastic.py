"""The elastic policies on Pollux's workload 6 at load 1, and one decision on a large cluster.

Runs are whole processes with the measured profiles: the median of three, after one that caches
the compiled code. The decision is the slowest of the first 25, while 500 generated jobs that
arrive together start and grow on 2,048 GPUs. It includes placing, and not the engine's applying it.
"""

import time

from benchmarks.measure import REFERENCE_SECONDS, measure_run, print_table, reference_loop
from benchmarks.results.elastic import reference_inputs
from emulator import Emulation

TARGETS = {"pollux": 6, "tiresias": 2, "optimus-oracle": 2}
CROWD = {
    "workload.jobs": 500,
    "workload.load": 5000,
    "workload.mix": {"bert": 1, "deepspeech2": 1, "imagenet": 1, "yolov3": 1},
}


def run_row(policy: str) -> list[object]:
    overrides = reference_inputs("1.0", "workload-6") | {"scheduler.policy": policy}
    costs = [measure_run("pollux", overrides)[0] for _ in range(3)]
    cost = sorted(costs, key=lambda each: each.scaled)[1]
    return [policy, f"{cost.scaled:.2f}", TARGETS[policy], f"{cost.mib:.0f}"]


def decision_row(policy: str, node_gpus: int) -> list[object]:
    cluster = {"cluster.nodes": 2048 // node_gpus, "cluster.gpu": node_gpus}
    run = Emulation("pollux", CROWD | cluster | {"scheduler.policy": policy})
    loops, slowest = [reference_loop()], (0.0, 0)
    for _ in range(25):
        view = run.next_decision()
        assert view is not None
        began = time.process_time()
        decision = run.policy.decide(view)
        slowest = max(slowest, (time.process_time() - began, len(view.jobs)))
        run.decide(decision)
    loops.append(reference_loop())
    scaled = slowest[0] * REFERENCE_SECONDS * len(loops) / sum(loops)
    return [policy, f"{2048 // node_gpus} × {node_gpus}", slowest[1], f"{scaled:.2f}", 1]


def main() -> None:
    measure_run("pollux", {"clock.until": 3600})
    print_table(["Policy", "Scaled CPU s", "Target", "MiB"], map(run_row, TARGETS))
    Emulation("pollux", {"clock.until": 3600}).finish()  # loads the compiled code here too
    rows = (decision_row("pollux", node_gpus) for node_gpus in (4, 8))
    print_table(["Policy", "Nodes × GPUs", "Jobs", "Scaled CPU s", "Target"], rows)


if __name__ == "__main__":
    main()
