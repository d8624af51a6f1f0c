"""The cluster-wide settings of `slurm.conf`: scheduling, selection, priority and preemption."""

import re
from dataclasses import replace
from typing import Literal

from emulator.slurm.files.settings import Findings, Setting, Settings
from emulator.slurm.site import Preemption, PreemptMode, Priorities, Scheduling, Selection
from emulator.support.data import Data

_LARGEST = 2**32
_OPTION_RANGES = {
    "batch_sched_delay": (0, _LARGEST),
    "sched_interval": (-1, _LARGEST),
    "default_queue_depth": (0, _LARGEST),
    "bf_interval": (-1, 10_800),
    "bf_resolution": (1, 3600),
    "bf_window": (1, 43_200),
    "bf_max_job_test": (1, 1_000_000),
    "bf_max_job_array_resv": (0, 1000),
    "bf_max_job_start": (0, 10_000),
    "bf_max_job_user": (0, _LARGEST),
    "bf_max_job_part": (0, _LARGEST),
    "bf_max_job_assoc": (0, _LARGEST),
    "bf_max_job_user_part": (0, _LARGEST),
    "bf_min_age_reserve": (0, 30 * 86400),
    "bf_min_prio_reserve": (0, 2**63),
    "bf_job_part_count_reserve": (0, 100_000),
}
"""Outside its range, Slurm logs an error and keeps an option's default."""
_SWITCHES = ("defer", "assoc_limit_stop", "bf_one_resv_per_job")
_CONTROLLER_SPEED = ("bf_continue", "bf_max_time", "max_rpc_cnt")
"""These matter only to a controller that cannot keep up."""
SCHEDULER_OPTIONS = (*_OPTION_RANGES, *_SWITCHES)

_UNITS: dict[str, Literal["cpu", "core", "node"]] = {"cr_cpu": "cpu", "cr_core": "core"}
_SELECT_OPTIONS = ("cr_memory", "cr_lln", "cr_core_default_dist_block")
_NORMALISED = tuple(f"NO_NORMAL_{name}" for name in ("ASSOC", "PART", "QOS", "TRES"))
_PRIORITY_FLAGS = (
    *_NORMALISED,
    *("FAIR_TREE", "NO_FAIR_TREE", "ACCRUE_ALWAYS", "SMALL_RELATIVE_TO_TIME", "MAX_TRES"),
)
_PREEMPT_TYPES: dict[str, Literal["none", "partition", "qos"]] = {
    "preempt/none": "none",
    "preempt/partition_prio": "partition",
    "preempt/qos": "qos",
}
_PREEMPT_MODES: dict[str, PreemptMode] = {
    "off": "off",
    "requeue": "requeue",
    "cancel": "cancel",
    "suspend": "suspend",
}
_PART_LIMITS: dict[str, Literal["no", "any", "all"]] = {
    **dict.fromkeys(("no", "false", "0"), "no"),
    **dict.fromkeys(("any", "yes", "true", "1"), "any"),
    "all": "all",
}


def read_scheduling(cluster: Settings, findings: Findings) -> Scheduling:
    numbers: dict[str, int] = {}
    switches = set()
    # Slurm searches the text for each option, so the first of a repeated one counts.
    for option in reversed(cluster.parts("SchedulerParameters")):
        name = option.key.lower()
        if name in _SWITCHES:
            switches.add(name)
        elif name in _OPTION_RANGES:
            if (number := _option_number(option, findings)) is not None:
                numbers[name] = number
        elif name not in _CONTROLLER_SPEED:
            findings.leave_out(option._replace(is_change=False))
    for name in SCHEDULER_OPTIONS:  # each is a key of its own in `slurm.set`
        if (change := cluster.get(name)) and change.is_change:
            if name in _SWITCHES:
                (switches.add if cluster.flag(name) else switches.discard)(name)
            else:
                numbers[name] = _option_number(change, findings) or 0
    plugin = _plugin(cluster, "SchedulerType", ("sched/backfill", "sched/builtin"), findings)
    backfill = plugin != "sched/builtin" and numbers.get("bf_interval") != -1
    values: Data = numbers | dict.fromkeys(switches, True)
    if "bf_window" in values:
        values["bf_window"] *= 60
    if values.get("sched_interval") == -1:
        values["sched_interval"] = None
    if values.get("bf_interval") == -1:
        del values["bf_interval"]
    return Scheduling(backfill, **values)


def _option_number(option: Setting, findings: Findings) -> int | None:
    name = option.key.lower()
    least, most = _OPTION_RANGES[name]
    digits = re.match(r"-?[0-9]{1,19}", option.value)
    number = int(digits[0]) if digits else least - 1
    usable = least <= number <= most and (name, number) != ("bf_interval", 0)
    if option.is_change and not (usable and option.value == str(number)):
        lowest = 1 if name == "bf_interval" else least
        raise option.error(f"should be a whole number from {lowest} to {most:,}")
    if not usable:
        findings.notes.append(f"{option.error('is out of range, so its default holds')}")
    return number if usable else None


def _plugin(cluster: Settings, key: str, modelled: tuple[str, ...], findings: Findings) -> str:
    """The plug-in's full name, or nothing if none is named or it is not modelled."""
    if (pair := cluster.get(key)) is None or not pair.value:
        return ""
    for name in modelled:
        if pair.value.lower() in (name, name.partition("/")[2]):
            return name
    findings.leave_out(pair, f"{key}={pair.value}")
    return ""


def read_selection(cluster: Settings, findings: Findings) -> Selection:
    plugins = ("select/cons_tres", "select/cons_res", "select/linear")
    if not (plugin := _plugin(cluster, "SelectType", plugins, findings)):
        findings.notes.append("jobs are assumed to share nodes, as under SelectType=cons_tres")
    unit: Literal["cpu", "core", "node"] = "core"
    counts_memory = False
    for option in cluster.parts("SelectTypeParameters"):
        name = option.key.lower()
        counts_memory |= name.endswith("_memory")
        if name.removesuffix("_memory") in _UNITS:
            unit = _UNITS[name.removesuffix("_memory")]
        elif name not in (*_SELECT_OPTIONS, "none"):
            findings.leave_out(option)
    return Selection("node" if plugin == "select/linear" else unit, counts_memory)


def read_priorities(cluster: Settings, findings: Findings) -> Priorities:
    flags: list[str] = []
    for option in cluster.parts("PriorityFlags"):
        if (name := option.key.upper()) == "NO_NORMAL_ALL":
            flags += _NORMALISED
        elif name in _PRIORITY_FLAGS:
            flags.append(name)
        else:
            findings.leave_out(option)
    half_life, usual = cluster.whole_minutes("PriorityDecayHalfLife"), Priorities()
    priorities = Priorities(
        weight_age=cluster.whole("PriorityWeightAge"),
        weight_assoc=cluster.whole("PriorityWeightAssoc"),
        weight_fairshare=cluster.whole("PriorityWeightFairshare"),
        weight_job_size=cluster.whole("PriorityWeightJobSize"),
        weight_partition=cluster.whole("PriorityWeightPartition"),
        weight_qos=cluster.whole("PriorityWeightQOS"),
        weight_tres=cluster.weights("PriorityWeightTRES"),
        max_age=cluster.whole_minutes("PriorityMaxAge") or usual.max_age,
        calc_period=cluster.whole_minutes("PriorityCalcPeriod") or usual.calc_period,
        decay_half_life=usual.decay_half_life if half_life is None else half_life,
        favor_small=cluster.flag("PriorityFavorSmall"),
        dampening=cluster.whole("FairShareDampeningFactor") or 1,
        flags=tuple(dict.fromkeys(flags)),
    )
    plugin = _plugin(cluster, "PriorityType", ("priority/basic", "priority/multifactor"), findings)
    if not plugin and priorities != usual:
        plugin = "priority/multifactor"
        findings.notes.append(f"PriorityType is assumed to be {plugin}, the default since 23.11")
    return replace(priorities, multifactor=plugin == "priority/multifactor")


def preempt_mode(settings: Settings, findings: Findings) -> PreemptMode | None:
    """Of the cluster, a partition or a QOS; None if it leaves that to the cluster."""
    mode = None
    for option in settings.parts("PreemptMode"):
        name = option.key.lower()
        mode = _PREEMPT_MODES.get(name, mode)
        if name not in ("off", "requeue", "cancel", "cluster"):
            findings.leave_out(option, f"PreemptMode={name.upper()}")
    return mode


def read_preemption(cluster: Settings, findings: Findings) -> Preemption:
    plugin = _plugin(cluster, "PreemptType", tuple(_PREEMPT_TYPES), findings)
    credentials = Settings(cluster.parts("AuthInfo"))
    return Preemption(
        _PREEMPT_TYPES.get(plugin, "none"),
        preempt_mode(cluster, findings) or "off",
        cluster.seconds("PreemptExemptTime") or 0.0,
        cluster.flag("JobRequeue", default=True),
        credentials.whole("cred_expire", 120) + 1.0,
    )


def enforces_limits(cluster: Settings) -> bool:
    enforced = {name.lower() for name in cluster.names("AccountingStorageEnforce")}
    return not enforced.isdisjoint(("limits", "safe", "all", "2"))


def enforce_part_limits(cluster: Settings) -> Literal["no", "any", "all"]:
    return cluster.choice("EnforcePartLimits", _PART_LIMITS, "no")
