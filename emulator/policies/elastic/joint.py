"""What makes Pollux search over training and requests together, as in DeepBoot's evaluation.

A request that waits is one more job, of one GPU. One that has a pod stays where it is, since
moving it would be a second cold start.
"""

import numpy as np

from emulator.policies import JobView, View
from emulator.policies.elastic.objective import Demand

TRIGGERS = frozenset({"slot", "arrival", "completion", "release", "node"})
_REQUEST_WEIGHT = 2.0
_RESTART_FACTOR = 0.9


def waiting_requests(view: View) -> list[JobView]:
    return [job for job in view.waiting if job.kind == "inference"]


def between_slots(view: View) -> bool:
    """Whether this round is for an event. The first slot's round comes at its end."""
    return not (view.now and view.at_slot_boundary)


def request_demand(request: JobView, fair_share: int) -> Demand:
    speedups = np.array([[0.0, _REQUEST_WEIGHT / fair_share], [0.0, 0.0]])
    return Demand(request.id, speedups, {}, _RESTART_FACTOR)


def training_demand(demand: Demand, may_grow: bool) -> Demand:
    """Every move costs the same share, since there may be one at any event."""
    speedups = demand.speedups
    if not may_grow:
        speedups = speedups[:, : sum(demand.present.values()) + 1]
    return demand._replace(speedups=speedups, restart_factor=_RESTART_FACTOR)
