"""What a rigid job asks for, which most trace formats and the rigid kind agree on."""

import math

from emulator.engine.job import JobSpec

TOTALS = {"gpu": "gpus", "cpu": "cpus", "mem": "mem", "bw": "bw"}
"""For each resource, the field that has the job's total of it."""


def task_count(spec: JobSpec) -> int:
    tasks: int = spec.get("tasks") or math.ceil(spec.get("gpus") or spec.get("cpus") or 1)
    return tasks
