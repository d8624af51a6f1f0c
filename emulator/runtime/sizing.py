"""Fitting a cluster to a trace, and saying what was assumed."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import islice
from typing import Any, cast

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import Node
from emulator.cluster.shape import UNIT, Shape, role
from emulator.config.cluster import MOST_NODES, NodeGroup
from emulator.config.schema import Params
from emulator.engine.workload import FRACTIONS, Workload
from emulator.services.quotas.params import QuotaParams
from emulator.support.errors import suggest
from emulator.support.units import plural
from emulator.traces.rigid import TOTALS, RigidSpec, gpu_tasks, total_of

_UNITS = {"gpu": "GPUs", "cpu": "cores", "mem": "GiB", "bw": "Gbit/s"}
_MOST_CAPACITY = 1e9


def with_groups(params: Params, groups: list[NodeGroup], notes: Sequence[str]) -> Params:
    cluster = params.cluster.model_copy(update={"nodes": None, "groups": groups})
    if cluster.max_nodes is not None and cluster.max_nodes < cluster.size:
        raise params.error("cluster.max_nodes", f"is below the cluster's {cluster.size} nodes")
    return params.model_copy(update={"cluster": cluster}).with_notes(notes)


def _start(spec: RigidSpec) -> float:
    return float(spec.get("recorded_start", spec["submit"]))


def peak_use(specs: Iterable[RigidSpec]) -> dict[str, float]:
    """The most held at once, each job running from its recorded start, or else its submission."""
    import numpy as np

    rows = ((_start(s), s["duration"], *[total_of(s, r) for r in TOTALS]) for s in specs)
    table = np.fromiter(rows, np.dtype((float, 2 + len(TOTALS))))
    peaks = peak_of(table[:, 0], table[:, 1], *table[:, 2:].T)
    return dict(zip(TOTALS, peaks, strict=True))


def peak_of(starts: Any, durations: Any, *amounts: Any) -> list[float]:
    import numpy as np

    # At one instant, jobs end before others start.
    order = np.argsort(np.concatenate([np.round(starts + durations, 6), starts]), kind="stable")
    levels = (np.concatenate([-each, each])[order].cumsum() for each in amounts)
    return [round(float(level.max(initial=0)), 4) for level in levels]


def _peak_devices(specs: Iterable[RigidSpec]) -> int:
    """Like the peak of GPUs, but a device that is partly used counts whole."""
    ledger, peak = Ledger([Node(0, {"gpu": _MOST_CAPACITY})]), 0
    pool, running = ledger.pools["gpu"], list[tuple[float, int, Shape]]()
    runs = sorted(
        (_start(spec), n, spec["duration"], gpus, tasks)
        for n, spec in enumerate(specs)
        for tasks, gpus in gpu_tasks(spec)
        if gpus
    )
    for number, (start, _, duration, gpus, tasks) in enumerate(runs):
        while running and running[0][0] <= start:
            _, ended, shape = heappop(running)
            ledger.give(str(ended), shape, ((0, "task", shape.roles["task"].requested),))
        shape = Shape(0, {"task": role({"gpu": gpus}, tasks, tasks, tasks)}, {}, ["gpu"])
        ledger.take(str(number), shape, ((0, "task", tasks),))
        heappush(running, (start + duration, number, shape))
        peak = max(peak, (pool.total - pool.spare) // UNIT)
    return peak


def with_inferred_cluster(params: Params, workload: Workload) -> Params:
    if workload.kinds != ("rigid",):
        raise params.error("cluster.infer", "works for rigid jobs only, whose use is known ahead")
    cluster = params.cluster
    reported = workload.unscaled or (lambda: islice(workload.jobs(), workload.count))
    jobs = cast(Callable[[], Iterator[RigidSpec]], reported)
    peaks = peak_use(jobs())
    if FRACTIONS in workload.fields:
        peaks["gpu"] = _peak_devices(jobs())
    recorded = any("recorded_start" in spec for spec in jobs())
    basis = "the trace's peak use" if recorded else "the peak demand if no job waited"
    for resource, stated in workload.capacity.items():
        if not recorded or stated >= peaks[resource]:
            peaks[resource], basis = stated, "the size that the trace states"
    # Memory is left unlimited: real nodes seldom run out of it, but ones sized to its peak would.
    needs = {
        r: math.ceil(peak)
        for r, peak in peaks.items()
        if peak and (r in ("gpu", "cpu") or getattr(cluster, r) is not None)
    }
    if max(needs.values(), default=0) > _MOST_CAPACITY:
        raise params.error("cluster.infer", "the trace's peak use is beyond any cluster")
    size = " and ".join(f"{amount:,} {_UNITS[r]}" for r, amount in needs.items())
    if needs and all(getattr(cluster, r) for r in needs):
        count = max(math.ceil(amount / getattr(cluster, r)) for r, amount in needs.items())
        if "min_nodes" in workload.fields:
            count = max(count, max(spec.get("min_nodes", 1) for spec in jobs()))
        group = NodeGroup(nodes=min(count, MOST_NODES))
        each = " and ".join(f"{getattr(cluster, r):g} {_UNITS[r]}" for r in needs)
        layout = f"{plural(group.nodes, 'node')} of {each}"
    else:
        group = NodeGroup.model_validate({"nodes": 1, "gpu": 0, **needs})
        layout = "one pool with no borders between nodes"
    note = f"the cluster is inferred from {basis}, {size}, and assumed to be {layout}"
    return with_groups(params, [group], [f"{note}; cluster.node_list gives the real nodes"])


def with_misfits_noted(params: Params, workload: Workload) -> Params:
    """Point out what a trace and the params disagree on, which would pass unseen."""
    groups, notes = params.cluster.filled_groups(), []
    if params.workload.trace is None and workload.trace_hash is None:
        notes.append("[trace] has no effect without workload.trace")
    if "rigid" in workload.kinds:
        if "cpus" in workload.fields and all(group.cpu is None for group in groups):
            notes.append(
                "jobs ask for cores, which this cluster does not limit, so none waits for them;"
                " set cluster.infer=true, cluster.node_list or cluster.cpu"
            )
        if "gpus" in workload.fields and all(group.gpu is None for group in groups):
            notes.append("jobs ask for GPUs, which this cluster does not limit; set cluster.gpu")
    types = {name.lower() for g in groups for name in g.gpu_counts or [g.gpu_type or ""] if name}
    for name in params.cluster.gpu_speeds:
        if name.lower() not in types:
            notes.append(f"cluster.gpu_speeds.{name}: no node has it; {suggest(name, types)}")
    if params.has(QuotaParams):
        tenants = {spec.get("tenant", "") for spec in islice(workload.jobs(), workload.count)}
        for name in params.section(QuotaParams).tenants:
            if name not in tenants:
                hint = suggest(name, sorted(tenants)[:50])
                notes.append(f"quotas.tenants.{name}: no job has this tenant; {hint}")
    return params.with_notes(notes)
