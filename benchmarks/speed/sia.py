"""`sia` on two of its workloads, and one decision on a large cluster of three types.

Runs are whole processes with the measured profiles, after one that caches the compiled code. The
decision is the slowest of the first 25, while 500 generated jobs that arrive together start and
grow on 2,048 GPUs. It includes placing, and not the engine's applying it.
"""

import time

from benchmarks.measure import (
    REFERENCE_SECONDS,
    data_folder,
    measure_run,
    print_table,
    reference_loop,
)
from benchmarks.results.sia import reference_inputs
from emulator import Emulation

TARGETS = {"philly/workload-1": 8, "saturn/workload-3": 8, "newtrace/workload-1": 60}
CROWD = {
    "workload.jobs": 500,
    "workload.load": 5000,
    "workload.mix": {"bert": 1, "deepspeech2": 1, "imagenet": 1, "yolov3": 1},
    "cluster.groups": [
        {"nodes": 192, "gpu": 4, "gpu_type": "aws"},
        {"nodes": 64, "gpu": 8, "gpu_type": "dgx-ext"},
        {"nodes": 96, "gpu": 8, "gpu_type": "rtx"},
    ],
}


def run_row(workload: str) -> list[object]:
    cost, summary = measure_run("sia", reference_inputs(data_folder() / "sia", workload))
    return [
        workload,
        summary["completed"],
        f"{cost.scaled:.1f}",
        TARGETS[workload],
        f"{cost.mib:.0f}",
    ]


def decision_row(policy: str) -> list[object]:
    run = Emulation("sia", CROWD | {"scheduler.policy": policy})
    loops, slowest, calls = [reference_loop()], (0.0, 0), 0
    while calls < 25 and (view := run.next_decision()) is not None:
        began = time.process_time()
        decision = run.policy.decide(view)
        slowest = max(slowest, (time.process_time() - began, len(view.jobs)))
        assert "solver_fallbacks" not in (decision.counters or {})
        run.decide(decision)
        calls += 1
    loops.append(reference_loop())
    scaled = slowest[0] * REFERENCE_SECONDS * len(loops) / sum(loops)
    return [policy, slowest[1], f"{scaled:.2f}", 2]


def main() -> None:
    measure_run("sia", {"clock.until": 3600})
    print_table(["Workload", "Jobs", "Scaled CPU s", "Target", "MiB"], map(run_row, TARGETS))
    Emulation("sia", {"clock.until": 3600}).finish()  # loads the compiled code here too
    print_table(["Policy", "Jobs", "Scaled CPU s", "Target"], [decision_row("sia")])


if __name__ == "__main__":
    main()
