"""The levels of the topology that bind a rigid job."""

from emulator.config.schema import Params
from emulator.config.topology import TopologyParams
from emulator.protocol import ConstraintsDescription
from emulator.traces.rigid import RigidRequest, task_count


def level_constraints(request: RigidRequest, params: Params) -> ConstraintsDescription:
    """Its own or else those of the params, without any that cannot bind."""
    constraints: ConstraintsDescription = {}
    if not params.has(TopologyParams) or task_count(request) == 1:
        return constraints
    settings = params.section(TopologyParams)
    names = settings.level_names
    heights, top = {name: height for height, name in enumerate(names)}, len(names) - 1
    # A job with an unknown level is rejected when it arrives.
    required = heights.get(request.get("required") or settings.required or "", top)
    required = min(required, top - 1 if settings.disjoint else top)
    preferred = heights.get(request.get("preferred") or settings.preferred or "", top)
    if required < top:
        constraints["required"] = names[required]
    if preferred < required:
        constraints["preferred"] = names[preferred]
    return constraints
