"""Opening the workload that params name."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from emulator.config.schema import Params
from emulator.config.sections.trace import TraceParams
from emulator.config.workload import WorkloadParams
from emulator.support.discovery import module_names
from emulator.support.errors import excerpt, suggest
from emulator.workloads.workload import Workload

_GENERATORS = "emulator.workloads.generators"


def generator_names() -> list[str]:
    return [name.replace("_", "-") for name in module_names(_GENERATORS)]


def generator_settings(name: str) -> type[WorkloadParams]:
    settings: type[WorkloadParams] = _generator(name).Settings
    return settings


def open_inputs(params: Params, workload: Workload | None = None) -> tuple[Params, Workload]:
    """The workload, and the params with any cluster that comes from a file or from the jobs."""
    if params.cluster.node_list:
        from emulator.workloads.node_lists import with_node_list

        params = with_node_list(params)
    workload = workload or open_workload(params)
    if params.cluster.infer:
        from emulator.workloads.sizing import with_inferred_cluster

        params = with_inferred_cluster(params, workload)
    if params.cluster.size and (params.workload.trace is not None or params.has(TraceParams)):
        from emulator.workloads.sizing import with_misfits_noted

        params = with_misfits_noted(params, workload)
    if params.scheduler.policy == "recorded" and "recorded_start" not in workload.fields:
        raise params.error(
            "scheduler.policy", "recorded needs a trace that has real start times, at trace.load 1"
        )
    return params, workload


def open_workload(params: Params) -> Workload:
    if params.workload.trace is not None:
        from emulator.workloads.traces import read_trace

        return read_trace(Path(params.workload.trace), params)
    workload: Workload = _generator(params.workload.generator).generate(params.workload, params)
    return workload


def _generator(name: str) -> ModuleType:
    if name not in generator_names():
        raise LookupError(f"unknown generator {excerpt(name)}; {suggest(name, generator_names())}")
    return import_module(f"{_GENERATORS}.{name.replace('-', '_')}")
