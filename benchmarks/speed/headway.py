"""How long `headway` takes over a decision for 500 elastic jobs on 2,048 GPUs.

The jobs arrive together. The first decision, which loads compiled code, is left
out; the next thirty are timed in CPU seconds and scaled as `measure.py` says. The target is 1 s.
"""

import time
from statistics import fmean

from benchmarks.measure import REFERENCE_SECONDS, print_table, reference_loop
from emulator import Emulation
from emulator.runtime.setup import load_params
from emulator.workloads.sources import open_workload
from emulator.workloads.workload import Workload

JOBS, NODES, ROUNDS = 500, 512, 30


def decision_times(mix: dict[str, float]) -> list[float]:
    overrides = {"workload.jobs": JOBS, "workload.mix": mix, "cluster.nodes": NODES}
    overrides |= {"scheduler.policy": "headway", "scheduler.options.between_slots": False}
    params = load_params("pollux", overrides)
    specs = [spec | {"submit": 0.0} for spec in open_workload(params).jobs()]
    emulation, times = Emulation(params, workload=Workload.of(specs)), []
    while len(times) <= ROUNDS and (view := emulation.next_decision()):
        began = time.process_time()
        decision = emulation.policy.decide(view)
        times.append(time.process_time() - began)
        emulation.decide(decision)
    return times[1:]


def main() -> None:
    # Long jobs, so that all 500 stay.
    times = decision_times({"bert": 1, "deepspeech2": 1, "imagenet": 1, "yolov3": 1})
    scale = REFERENCE_SECONDS / fmean(reference_loop() for _ in range(3))
    print_table(
        ["Decisions", "Mean, scaled CPU s", "Slowest"],
        [[len(times), f"{fmean(times) * scale:.3f}", f"{max(times) * scale:.3f}"]],
    )


if __name__ == "__main__":
    main()
