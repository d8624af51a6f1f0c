"""What each configuration, a type of GPU and a count, is worth to a job under Sia."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from emulator.jobs.elastic.batches import AUTO
from emulator.jobs.elastic.fields import OnGpuType
from emulator.jobs.elastic.fitting import fit_step_time
from emulator.jobs.elastic.goodput import GoodputModel
from emulator.policies import JobView
from emulator.policies.elastic.goodput import size_cap
from emulator.policies.elastic.pieces import limits
from emulator.policies.elastic.typed_pools import TypedPools

Configuration = tuple[str, int]
Sizes = Mapping[str, Sequence[tuple[int, int]]]
"""For each type, the GPU counts that a job may have, each with the nodes that it spans."""


def sizes_in(pools: TypedPools, most_gpus: int) -> Sizes:
    """Powers of two within a node, and whole nodes."""
    sizes = {}
    for name, pool in pools.free.items():
        nodes = sorted(pool.values(), reverse=True)
        within = [(1 << power, 1) for power in range((nodes[0] - 1).bit_length())] if nodes else []
        whole = [(gpus, span) for span, gpus in enumerate(accumulate(nodes[:most_gpus]), 1)]
        sizes[name] = [size for size in within + whole if size[0] <= most_gpus]
    return sizes


class Values:
    """They are kept while a job's measurements stand, and hold nothing worth a snapshot."""

    def __init__(self, up_to_request: bool) -> None:
        self._up_to_request = up_to_request
        self._known: dict[str, tuple[object, dict[Configuration, float]]] = {}

    def forget(self, jobs: Sequence[JobView]) -> None:
        for job in jobs:
            self._known.pop(job.id, None)

    def of(self, job: JobView, sizes: Sizes, pools: TypedPools) -> dict[Configuration, float]:
        """Goodput over the job's least, for each configuration that it may take."""
        observed = job.observed
        version = len(observed["steps"]), observed["gradients"], sizes
        if job.id not in self._known or self._known[job.id][0] != version:
            self._known[job.id] = version, self._values(job, sizes, pools.node_gpus)
        return self._known[job.id][1]

    def _values(
        self, job: JobView, sizes: Sizes, node_gpus: Mapping[str, int]
    ) -> dict[Configuration, float]:
        if job.fields.get("category") == "rigid":
            rates, gpus = job.fields["rates"], int(job.gpus)
            able = {name: rates.get(name) if name else 1 for name in sizes}
            least = min(filter(None, able.values()), default=1)
            return {(name, gpus): gpus * rate / least for name, rate in able.items() if rate}
        models = self._models(job, list(sizes))
        goodputs = _goodputs(job, models, sizes, node_gpus) if models else {}
        if least := min(filter(None, goodputs.values()), default=0):
            return {each: goodput / least for each, goodput in goodputs.items() if goodput}
        return {(name, 1): 1.0 for name in sizes}

    def _models(self, job: JobView, types: list[str]) -> dict[str, GoodputModel]:
        """For each type on which the job has measured a step, in the cluster's order."""
        observed, own, batch = job.observed, limits(job), job.fields["batch_size"]
        if batch != AUTO and self._up_to_request:
            own = own._replace(max_batch=batch)
        step_types = observed.get("step_types") or [""] * len(observed["steps"])
        fits, models = observed.get("fits", {"": observed["fit"]}), {}
        for name in filter(step_types.__contains__, types):
            steps = (
                step for step, on in zip(observed["steps"], step_types, strict=True) if on == name
            )
            largest = _on_type(job, name)["max_local_batch"]
            models[name] = GoodputModel(
                own._replace(max_local_batch=largest),
                fits.get(name) or fit_step_time(list(steps)),
                observed["gradients"],
            )
        return models


def _on_type(job: JobView, gpu_type: str) -> OnGpuType:
    if "by_gpu_type" in job.fields:
        declared: OnGpuType = job.fields["by_gpu_type"][gpu_type]
        return declared
    largest = job.fields["limits"]["max_local_batch"]
    return {"max_local_batch": largest, "one_gpu_speed": 1.0, "measured_nodes": None}


def _goodputs(
    job: JobView, models: dict[str, GoodputModel], sizes: Sizes, node_gpus: Mapping[str, int]
) -> dict[Configuration, float]:
    """A type with no fit borrows the first that has one, scaled by their speeds on one GPU."""
    most, goodputs = size_cap(job, 1 << 30), {}
    batch = job.fields["batch_size"] if job.fields.get("category") == "scale-gpus" else AUTO
    fixed = None if batch == AUTO else int(batch)
    if fixed:
        most = min(most, int(job.gpus))
    for name, own_sizes in sizes.items():
        source, declared = name if name in models else next(iter(models)), _on_type(job, name)
        scale = declared["one_gpu_speed"] / _on_type(job, source)["one_gpu_speed"]
        for gpus, span in own_sizes:
            if gpus > most or span > (declared["measured_nodes"] or span):
                break
            model, nodes = models[source], span if source == name else -(-gpus // node_gpus[source])
            goodput = model.at(nodes, gpus, fixed) if fixed else model.goodput(nodes, gpus)
            goodputs[name, gpus] = goodput * scale
    return goodputs
