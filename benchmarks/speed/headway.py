"""How long `headway` takes over a decision for 500 jobs of either kind on 2,048 GPUs.

The jobs arrive together. The first decision, which loads compiled code, is left
out; the next thirty are timed in CPU seconds and scaled as `measure.py` says. The target is 1 s.
"""

import time
from statistics import fmean

from benchmarks.measure import REFERENCE_SECONDS, print_table, reference_loop
from emulator import Emulation
from emulator.engine.workload import Workload
from emulator.runtime.inputs import open_workload
from emulator.runtime.setup import load_params

JOBS, ROUNDS = 500, 30
LONG_JOBS = {"bert": 1, "deepspeech2": 1, "imagenet": 1, "yolov3": 1}
RUNS = {  # with long jobs, so that all 500 stay
    "elastic": ("pollux", {"cluster.nodes": 512, "workload.mix": LONG_JOBS}),
    "ps": ("dl2", {"cluster.nodes": 1024, "workload.epoch_scale": 3e6, "ps.noise": 0.05}),
}


def decision_times(name: str, overrides: dict[str, object]) -> list[float]:
    overrides = overrides | {"workload.jobs": JOBS}
    overrides |= {"scheduler.policy": "headway", "scheduler.options.between_slots": False}
    params = load_params(name, overrides)
    specs = [spec | {"submit": 0.0} for spec in open_workload(params).jobs()]
    emulation, times = Emulation(params, workload=Workload.of(specs)), []
    while len(times) <= ROUNDS and (view := emulation.next_decision()):
        began = time.process_time()
        decision = emulation.policy.decide(view)
        times.append(time.process_time() - began)
        emulation.decide(decision)
    return times[1:]


def row(kind: str) -> list[str]:
    times = decision_times(*RUNS[kind])
    scale = REFERENCE_SECONDS / fmean(reference_loop() for _ in range(3))
    return [kind, f"{fmean(times) * scale:.3f}", f"{max(times) * scale:.3f}"]


def main() -> None:
    print_table(["Jobs", "Mean, scaled CPU s", "Slowest"], map(row, RUNS))


if __name__ == "__main__":
    main()
