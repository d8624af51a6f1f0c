"""Reading a site folder, as `emulator slurm script` exports it, with any what-if applied."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from emulator.config.schema import Params
from emulator.slurm.files import controller
from emulator.slurm.files.accounts import associations_of, qos_of
from emulator.slurm.files.changes import Change, apply_changes, changes_in
from emulator.slurm.files.folder import SiteFolder
from emulator.slurm.files.nodes import NodeNames, read_nodes
from emulator.slurm.files.outages import outages_of, reservations_of, window_start
from emulator.slurm.files.partitions import default_partition, read_partitions
from emulator.slurm.files.settings import Findings
from emulator.slurm.files.tables import date_of
from emulator.slurm.files.unread import note_unread
from emulator.slurm.params import SlurmParams
from emulator.slurm.site import Limits, Partition, Site
from emulator.support.errors import InputError
from emulator.traces.params import TraceParams
from emulator.traces.times import Dates


@dataclass(frozen=True)
class SiteFiles:
    site: Site
    """With the what-if applied."""
    recorded: Site
    """Without it: what the jobs really ran under."""
    jobs: Path
    """Where the jobs should be. `read_site` does not open them."""
    notes: list[str]
    not_modelled: dict[str, str]
    """Each key that may affect scheduling and has no effect here, with where it stands."""
    missing: list[str]
    """The optional files that the folder lacks, of those that this site has a use for."""
    files: list[Path]
    """Every file that was opened."""
    content_hash: str

    @property
    def is_what_if(self) -> bool:
        return self.site != self.recorded


def site_of(params: Params) -> SiteFiles:
    """The site of `[slurm]`, read once for these params. `workload.trace` replaces its jobs."""
    table = params.section(SlurmParams)
    if table._files is None:
        for key, path in (("site", table.site), ("config", table.config)):
            if path and not Path(path).is_dir():
                cause = "is a file; give its folder" if Path(path).exists() else "does not exist"
                raise params.error(f"slurm.{key}", f"{path} {cause}")
        config = Path(table.config) if table.config else None
        trace, locate = params.section(TraceParams), params.origin.locate
        read = read_site(Path(table.site), config, table.set, trace, locate)
        table._files = replace(read, jobs=Path(params.workload.trace or read.jobs))
    files: SiteFiles = table._files
    return files


def read_site(
    folder: Path,
    config: Path | None = None,
    changes: Mapping[str, object] | None = None,
    trace: TraceParams | None = None,
    locate: Callable[[str], str] = str,
) -> SiteFiles:
    """`folder` may be a `slurm.conf` itself. `trace` has the time zone of the site's dates."""
    dates = Dates(trace or TraceParams.model_construct())
    files, findings = SiteFolder(folder, dates), Findings()
    site = recorded = _site(files, [], findings)
    opened = files.opened
    if config or changes:
        files, findings = SiteFolder(folder, dates, config), Findings()
        site = _site(files, changes_in(changes or {}, locate), findings)
        if config and not any(config in path.parents for path in files.opened):
            raise InputError(
                f"{locate('slurm.config')}: {config} has no slurm.conf, file that it includes,"
                " *.cfg, assoc.psv or qos.psv"
            )
        findings.notes += _idle_changes(recorded, site)
    missing = files.missing(site)
    notes = [*findings.notes, *files.notes]
    notes += [f"the site has no {name}, so {assumed}" for name, assumed in missing.items()]
    if findings.not_modelled:
        notes.append(f"not modelled: {', '.join(findings.not_modelled)}")
    opened = list(dict.fromkeys([*opened, *files.opened]))
    return SiteFiles(
        site, recorded, files.jobs, notes, findings.not_modelled, [*missing], opened, _hash(opened)
    )


def _hash(paths: list[Path]) -> str:
    return sha256(b"".join(sha256(path.read_bytes()).digest() for path in paths)).hexdigest()


def _site(files: SiteFolder, changes: list[Change], findings: Findings) -> Site:
    conf, dates = files.conf, files.dates
    cluster, accounts = conf.cluster, files.accounts()
    added = apply_changes(changes, conf, accounts)
    nodes = read_nodes(conf, files.gres(), findings)
    preemption = controller.read_preemption(cluster, findings)
    partitions = read_partitions(conf, NodeNames(conf, nodes), preemption.mode, findings)
    boot_time = files.running_config.get("BOOT_TIME")
    site = Site(
        name=cluster.text("ClusterName"),
        nodes=tuple(nodes.values()),
        partitions={name: _joined(each, added, [*nodes]) for name, each in partitions.items()},
        default_partition=default_partition(conf),
        scheduling=controller.read_scheduling(cluster, findings),
        selection=controller.read_selection(cluster, findings),
        priorities=controller.read_priorities(cluster, findings),
        preemption=preemption,
        enforces_limits=controller.enforces_limits(cluster),
        enforce_part_limits=controller.enforce_part_limits(cluster),
        qos={name: qos_of(name, row, findings) for name, row in accounts.qos.items()},
        associations=associations_of(accounts.rows),
        reservations=tuple(reservations_of(files.reservations(), nodes, dates, findings)),
        outages=tuple(outages_of(files.events(), nodes, dates)),
        usage=tuple(files.shares.snapshots),
        boot_time=date_of(boot_time, dates) if boot_time else None,
        window_start=window_start(files.listing("export.txt"), dates),
    )
    note_unread(conf, accounts, findings)
    return site


def _joined(partition: Partition, added: Mapping[str, str], order: list[str]) -> Partition:
    """With each added node that is like one of its own."""
    if not added:
        return partition
    own = set(partition.nodes)
    return replace(partition, nodes=tuple(n for n in order if n in own or added.get(n) in own))


def _idle_changes(before: Site, after: Site) -> list[str]:
    """Say why a what-if can make no difference, where that is plain from the site alone."""
    if before == after:
        return ["slurm.set and slurm.config leave the site as it is"]
    notes = []
    if before.priorities != after.priorities and not (
        before.priorities.multifactor or after.priorities.multifactor
    ):
        notes.append("the changed priorities have no effect without PriorityType=multifactor")
    if _all_limits(before) != _all_limits(after) and not after.enforces_limits:
        notes.append("the changed limits have no effect without AccountingStorageEnforce=limits")
    used = {name for partition in after.partitions.values() for name in partition.nodes}
    if idle := sorted({n.name for n in after.nodes} - {n.name for n in before.nodes} - used):
        notes.append(f"{len(idle)} of the added nodes, such as {idle[0]}, are in no partition")
    return notes


def _all_limits(site: Site) -> list[Limits]:
    return [qos.limits for qos in site.qos.values()] + [each.limits for each in site.associations]
