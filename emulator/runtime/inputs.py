"""Opening the workload that params name."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from emulator.config.schema import Params
from emulator.config.topology import TopologyParams
from emulator.engine.workload import Workload, WorkloadGenerator
from emulator.runtime.topologies import with_topology_checked, with_topology_file
from emulator.slurm.params import SlurmParams
from emulator.support.errors import InputError, excerpt
from emulator.support.units import plural
from emulator.traces.params import TraceParams

if TYPE_CHECKING:
    import pandas as pd

Jobs: TypeAlias = "Workload | pd.DataFrame"
"""A workload from Python. A DataFrame has the columns of the project's CSV."""


def open_inputs(params: Params, workload: "Jobs | None" = None) -> tuple[Params, Workload]:
    """The workload, and the params with any cluster that comes from a file or from the jobs."""
    if site := params.has(SlurmParams):
        from emulator.runtime.sites import with_site_cluster

        params = with_site_cluster(params)
    if params.cluster.node_list:
        from emulator.runtime.node_lists import with_node_list

        params = with_node_list(params)
    params = with_topology_file(params)
    if workload is None:
        workload = open_workload(params)
    elif not isinstance(workload, Workload):
        from emulator.traces.frames import read_frame

        workload = read_frame(workload, params)
    if params.cluster.infer:
        from emulator.runtime.sizing import with_inferred_cluster

        params = with_inferred_cluster(params, workload)
    traced = workload.trace_hash is not None or params.has(TraceParams)
    if params.cluster.size and traced and not site:
        from emulator.runtime.sizing import with_misfits_noted

        params = with_misfits_noted(params, workload)
    if params.has(TopologyParams):
        params = with_topology_checked(params, workload)
    if params.scheduler.policy == "recorded" and "recorded_start" not in workload.fields:
        raise params.error(
            "scheduler.policy", "recorded needs a trace that has real start times, at trace.load 1"
        )
    return params, workload


def open_workload(params: Params) -> Workload:
    if params.has(SlurmParams):
        from emulator.runtime.sites import open_site_workload

        return open_site_workload(params)
    if params.workload.trace is not None:
        from emulator.traces.trace import read_trace

        return read_trace(Path(params.workload.trace), params)
    if params.workload.jobs == 0:
        return Workload.of([], "submitted", "submitted")
    generators, name = params.registry.generators, params.workload.generator
    generator: WorkloadGenerator = generators[name]
    with generators.running(name):
        workload = generator.generate(params.workload, params)
        return _checked(workload, params) if generators.source(name) else workload


def _checked(workload: Workload, params: Params) -> Workload:
    """Draw a plug-in's jobs once beforehand, because the engine trusts a workload's promises."""
    from emulator.traces.outside import why_not_a_spec

    def refuse(cause: str) -> InputError:
        name = params.workload.generator
        source = params.registry.generators.source(name)
        return InputError(f"{source}: the generator {name} gave {cause}")

    if not isinstance(workload, Workload):
        raise refuse(f"{excerpt(workload)}, not a Workload; Workload.of(specs) makes one")
    if workload.count < 1:
        raise refuse("no jobs")
    ids, fields, latest = set[str](), set(workload.fields), 0.0
    for spec in islice(workload.jobs(), workload.count):
        if cause := why_not_a_spec(spec, params.registry.kinds):
            raise refuse(cause)
        job = f"job {excerpt(spec['id'])}"
        if spec["kind"] not in workload.kinds:
            raise refuse(f"{job} of the kind {spec['kind']}, which is not among its kinds")
        if spec["id"] in ids:
            raise refuse(f"{job} twice")
        if spec["submit"] < latest:
            raise refuse(f"{job} at {spec['submit']:g} s after one at {latest:g} s; sort them")
        ids.add(spec["id"])
        fields.update(spec)
        latest = spec["submit"]
    if len(ids) < workload.count:
        raise refuse(f"{plural(len(ids), 'job')}, but a count of {workload.count}")
    if list(islice(workload.jobs(), workload.count - 1, workload.count)) != [spec]:
        raise refuse("other jobs when asked again; each call of `jobs` should seed its own streams")
    return replace(workload, jobs=lambda: iter(workload.jobs()), fields=frozenset(fields))
