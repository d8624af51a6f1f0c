"""What `emulator slurm inspect` shows of a site."""

from collections.abc import Iterator

from emulator.analysis.tables import ResultTable, printable
from emulator.slurm.cluster import describe, totals
from emulator.slurm.site import Site
from emulator.slurm.site_folder import SiteFiles
from emulator.support.data import Data
from emulator.support.units import duration, plural


def site_report(read: SiteFiles) -> Data:
    site = read.site
    nodes = {node.name: node for node in site.nodes}
    return {
        "name": site.name,
        **totals(site.nodes),
        "partitions": len(site.partitions),
        "by_partition": {
            name: totals(nodes[node] for node in partition.nodes)
            | {"max_time": partition.max_time, "tier": partition.tier}
            for name, partition in site.partitions.items()
        },
        "default_partition": site.default_partition,
        "nodes_out_of_service": sum(not node.in_service for node in site.nodes),
        "accounts": sum(each.user is None for each in site.associations),
        "users": len({each.user for each in site.associations} - {None}),
        "qos": len(site.qos),
        "reservations": len(site.reservations),
        "outages": len(site.outages),
        "not_modelled": list(read.not_modelled),
        "missing": read.missing,
        "notes": read.notes,
        "files": [str(path) for path in read.files],
    }


def site_lines(read: SiteFiles) -> Iterator[str]:
    site, report = read.site, site_report(read)
    name, out = f"{site.name}: " * bool(site.name), report["nodes_out_of_service"]
    people = f"{plural(report['accounts'], 'account')}, {plural(report['users'], 'user')}"
    limits = "enforced" if site.enforces_limits else "not enforced"
    spells = plural(report["outages"], "spell")
    rows = {
        "Cluster": name + describe(site) + f"; {out:,} out of service" * bool(out),
        "Scheduler": _scheduler(site),
        "Priority": _priority(site),
        "Preemption": "none" if site.preemption.by == "none" else f"by {site.preemption.by}",
        "Accounts": f"{people}, {report['qos']:,} QOS; limits are {limits}",
        "Outages": f"{plural(report['reservations'], 'reservation')}, {spells} drained or down",
        "Files": ", ".join(path.name for path in read.files),
    }
    yield from (printable(f"{label:<11} {text}") for label, text in rows.items())
    if site.partitions:
        yield "\n" + _partitions(report).text()
    yield "Not modelled:" if read.not_modelled else "Every scheduling key is modelled."
    yield from (printable(f"  {key} ({where})") for key, where in read.not_modelled.items())
    yield from (printable(f"Note: {n}") for n in read.notes if not n.startswith("not modelled"))


def _scheduler(site: Site) -> str:
    scheduling, selection = site.scheduling, site.selection
    backfill = f"backfill every {duration(scheduling.bf_interval)}"
    unit = {"cpu": "CPUs", "core": "cores", "node": "whole nodes"}[selection.unit]
    memory = " and memory" * selection.counts_memory
    return f"{backfill if scheduling.backfill else 'no backfill'}; jobs get {unit}{memory}"


def _priority(site: Site) -> str:
    priorities = site.priorities
    if not priorities.multifactor:
        return "in order of submission"
    weights = {
        "age": priorities.weight_age,
        "association": priorities.weight_assoc,
        "fair share": priorities.weight_fairshare,
        "size": priorities.weight_job_size,
        "partition": priorities.weight_partition,
        "QOS": priorities.weight_qos,
        **priorities.weight_tres,
    }
    listed = ", ".join(f"{name} {weight:,.10g}" for name, weight in weights.items() if weight)
    return f"multifactor: {listed or 'no weights'}"


def _partitions(report: Data) -> ResultTable:
    rows = [
        [
            name + "*" * (name == report["default_partition"]),
            *(f"{own[key]:,}" for key in ("nodes", "cpus", "gpus", "tier")),
            "none" if own["max_time"] is None else duration(own["max_time"]),
        ]
        for name, own in report["by_partition"].items()
    ]
    return ResultTable(["Partition", "Nodes", "CPUs", "GPUs", "Tier", "Time limit"], rows, "lrrrrr")
