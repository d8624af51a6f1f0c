"""A site's partitions, with what each takes from the cluster's settings."""

from emulator.slurm.files.conf import Conf
from emulator.slurm.files.controller import preempt_mode
from emulator.slurm.files.nodes import NodeNames
from emulator.slurm.files.settings import Findings, Settings
from emulator.slurm.site import Partition, PreemptMode

_STATES = {"up": True, "down": False, "drain": False, "inactive": False}


def read_partitions(
    conf: Conf, names: NodeNames, mode: PreemptMode, findings: Findings
) -> dict[str, Partition]:
    """`mode` is the cluster's `PreemptMode`."""
    return {
        name: _partition(name, settings, conf.cluster, names, mode, findings)
        for name, settings in conf.partitions.items()
    }


def default_partition(conf: Conf) -> str | None:
    """The last that says so, unless `slurm.set` has chosen one."""
    claims = {
        name: any(pair.is_change and pair.key.lower() == "default" for pair in settings)
        for name, settings in conf.partitions.items()
        if settings.flag("Default")
    }
    return max(reversed(claims), key=claims.__getitem__, default=None)


def _partition(
    name: str,
    own: Settings,
    cluster: Settings,
    names: NodeNames,
    mode: PreemptMode,
    findings: Findings,
) -> Partition:
    max_time, default_time = own.whole_minutes("MaxTime"), own.whole_minutes("DefaultTime")
    per_cpu, per_node = _default_memory(own, cluster)
    most_memory = [settings.limit("MaxMemPerCPU", "m") for settings in (own, cluster)]
    least_loaded = "CR_LLN" in cluster.text("SelectTypeParameters").upper()
    return Partition(
        name,
        names.of(own.get("Nodes")),
        up=own.choice("State", _STATES, default=True),
        max_time=max_time,
        default_time=min((t for t in (default_time, max_time) if t is not None), default=None),
        min_nodes=own.whole("MinNodes"),
        max_nodes=own.limit("MaxNodes"),
        tier=_priority(own, "PriorityTier"),
        job_factor=_priority(own, "PriorityJobFactor"),
        qos=None if own.text("QOS").lower() in ("", "n/a") else own.text("QOS").lower(),
        preempt_mode=preempt_mode(own, findings) or mode,
        grace_time=own.number("GraceTime") or 0.0,
        exclusive=_exclusive(own, findings),
        least_loaded=own.flag("LLN") or least_loaded,
        default_memory_per_cpu=per_cpu,
        default_memory_per_node=per_node,
        max_memory_per_cpu=most_memory[0] or most_memory[1] or None,
        billing_weights=own.weights("TRESBillingWeights"),
        allow_accounts=_allowed(own, "AllowAccounts"),
        deny_accounts=_lower(own, "DenyAccounts"),
        allow_qos=_allowed(own, "AllowQos"),
        deny_qos=_lower(own, "DenyQos"),
    )


def _priority(own: Settings, key: str) -> int:
    """The older key `Priority` sets both of the newer ones."""
    both, pair = own.whole("Priority", 1), own.last_of("Priority", key)
    return (
        both if pair and pair.is_change and pair.key.lower() == "priority" else own.whole(key, both)
    )


def _default_memory(own: Settings, cluster: Settings) -> tuple[int | None, int | None]:
    """For each CPU, and for each node."""
    pairs = [(each, each.last_of("DefMemPerCPU", "DefMemPerNode")) for each in (own, cluster)]
    for settings, pair in pairs:
        if pair and (memory := settings.limit(pair.key, "m")):
            return (memory, None) if pair.key.lower() == "defmempercpu" else (None, memory)
    return None, None


def _exclusive(own: Settings, findings: Findings) -> bool:
    sharing = own.text("OverSubscribe").lower()
    if (pair := own.get("OverSubscribe")) and sharing not in ("", "no", "exclusive", "force:1"):
        findings.leave_out(pair)
    return sharing == "exclusive"


def _lower(own: Settings, key: str) -> tuple[str, ...]:
    return tuple(name.lower() for name in own.names(key))


def _allowed(own: Settings, key: str) -> tuple[str, ...] | None:
    names = _lower(own, key)
    return None if names in ((), ("all",)) else names
