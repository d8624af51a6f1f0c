"""Opening the workload that params name."""

from pathlib import Path

from emulator.config.schema import Params
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.traces.params import TraceParams


def open_inputs(params: Params, workload: Workload | None = None) -> tuple[Params, Workload]:
    """The workload, and the params with any cluster that comes from a file or from the jobs."""
    if params.cluster.node_list:
        from emulator.runtime.node_lists import with_node_list

        params = with_node_list(params)
    workload = workload or open_workload(params)
    if params.cluster.infer:
        from emulator.runtime.sizing import with_inferred_cluster

        params = with_inferred_cluster(params, workload)
    if params.cluster.size and (params.workload.trace is not None or params.has(TraceParams)):
        from emulator.runtime.sizing import with_misfits_noted

        params = with_misfits_noted(params, workload)
    if params.scheduler.policy == "recorded" and "recorded_start" not in workload.fields:
        raise params.error(
            "scheduler.policy", "recorded needs a trace that has real start times, at trace.load 1"
        )
    return params, workload


def open_workload(params: Params) -> Workload:
    if params.workload.trace is not None:
        from emulator.traces.trace import read_trace

        return read_trace(Path(params.workload.trace), params)
    generator: WorkloadGenerator = params.registry.generators[params.workload.generator]
    return generator.generate(params.workload, params)
