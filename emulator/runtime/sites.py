"""A run's cluster and jobs from a Slurm site."""

from pathlib import Path

from emulator.config.schema import Params
from emulator.engine.workload import Workload
from emulator.outputs.lines import About
from emulator.runtime.sizing import with_groups
from emulator.slurm.cluster import describe, node_groups
from emulator.slurm.site_folder import site_of
from emulator.support.errors import InputError

_CLUSTER_KEYS = ("nodes", "node_list", "infer", "gpu", "cpu", "mem", "gpu_type", "features")


def with_site_cluster(params: Params) -> Params:
    for key in _CLUSTER_KEYS:
        if getattr(params.cluster, key):
            cause = "the nodes are those of slurm.site; change them with slurm.set or slurm.config"
            raise params.error(f"cluster.{key}", cause)
    files = site_of(params)
    if not files.site.nodes:
        raise params.error("slurm.site", "no NodeName line of its slurm.conf defines a node")
    notes = [f"the cluster is that of slurm.site: {describe(files.site)}", *files.notes]
    return with_groups(params, node_groups(files.site), notes)


def open_site_workload(params: Params) -> Workload:
    from emulator.slurm.workload import read_workload

    files = site_of(params)
    if not files.jobs.exists():
        raise InputError(f"{files.jobs}: no such file; `emulator slurm script` exports a site")
    return read_workload(params, files)


def check_same_site(params: Params, now: About, began: About, folder: Path) -> None:
    """A run cannot go on under other files, or half of its results would be of another site."""
    files = site_of(params)
    if now["trace_hash"] != began["trace_hash"]:
        raise InputError(f"{files.jobs}: the jobs changed since the run in {folder} began")
    if files.content_hash != began.get("site_hash"):
        raise params.error("slurm.site", f"its files changed since the run in {folder} began")
