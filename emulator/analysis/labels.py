"""Telling runs apart by what differs in their params."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from functools import cache

from emulator.analysis.reading import flatten
from emulator.analysis.results import Result
from emulator.config.schema import FROM_PYTHON
from emulator.services.measuring import MeasureParams
from emulator.support.data import Data
from emulator.traces.params import TraceParams

_WITHOUT_EFFECT = (
    "hub.",
    "checkpoint.",
    "clock.speed",
    *(f"scheduler.{key}" for key in ("endpoint", "timeout", "max_frame", "keys", "allow_insecure")),
)
SCHEDULING = ("scheduler.", "slurm.")
"""The keys that say how jobs are scheduled, and so make a contender."""
_ACCOUNTED_FOR = ("seed", *SCHEDULING, "workload.", "trace.", "measure.", "cluster.", "faults.")
_MOST_KEYS = 3


def policy_of(run: Result) -> str:
    """An attached scheduler goes by the name that it gave."""
    return str(run.summary.get("scheduler") or run.summary.get("policy") or run.folder.name)


def settings_of(run: Result) -> Data:
    """The params that decide a run's results, by dotted key."""
    flat = flatten(run.params, lists=True)
    return {key: value for key, value in flat.items() if not key.startswith(_WITHOUT_EFFECT)}


def has_trace_set(run: Result) -> bool:
    return len(run.params.get("workload", {}).get("traces", ())) > 1


@cache
def _defaults() -> Data:
    """Leaving one of these tables out is the same as giving its defaults."""
    tables = {"trace": TraceParams(), "measure": MeasureParams()}
    return flatten({name: table.model_dump(exclude_none=True) for name, table in tables.items()})


def choices_of(run: Result) -> Data:
    """Its settings with their defaults, but for those that follow from others or from the seed."""
    settings = _defaults() | settings_of(run)
    derived = ["cluster.groups."] * bool(settings.get("cluster.infer") or "slurm.site" in settings)
    return {
        key: value
        for key, value in settings.items()
        if not key.startswith(tuple(derived))
        and not (key == "workload.trace" and has_trace_set(run))
    }


def workload_of(run: Result) -> Data:
    """What decides its jobs, and which of them are measured, the seed aside."""
    settings, trace = choices_of(run), run.about.get("trace_hash")
    # A generator's keys have no effect on a trace.
    own = ("workload.traces", "trace.", "measure.") if trace else ("workload.", "measure.")
    keys = {key: value for key, value in settings.items() if key.startswith(own)}
    hashes = {
        "workload.trace": None if has_trace_set(run) else trace,
        "workload.profiles": run.about.get("profiles_hash"),
    }
    return keys | hashes | {"trace.keep": None}


def differing_keys(settings: Sequence[Data]) -> list[str]:
    keys = dict.fromkeys(key for each in settings for key in each)
    return [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]


def shown(value: object) -> str:
    """A value of the params, short: a file goes without its folders."""
    if isinstance(value, str):
        return os.path.basename(value) if os.path.isabs(value) else value.removeprefix(FROM_PYTHON)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "none" if value is None else json.dumps(value, default=str)


def short_key(key: str) -> str:
    """Its last part, except that a site's setting keeps the partition or QOS that it is of."""
    return key.removeprefix("slurm.set.") if key.startswith("slurm.set.") else key.split(".")[-1]


def label_runs(runs: Sequence[Result], ignoring: Sequence[str] = ()) -> list[str]:
    """A distinct label for each: its policy, then the keys that differ, or else its folder."""
    settings = [choices_of(run) for run in runs]
    if len({run.about.get("trace_hash") for run in runs}) == 1:
        ignoring = [*ignoring, "workload.trace"]  # copies of one file
    keys = [key for key in differing_keys(settings) if key not in ("scheduler.policy", *ignoring)]
    policies = [policy_of(run) for run in runs]
    if len(set(policies)) == len(runs) and len(keys) > 1:
        keys = []
    labels = []
    for policy, each in zip(policies, settings, strict=True):
        parts = [f"{short_key(key)}={shown(each[key])}" for key in keys if key in each]
        labels.append(" ".join([policy, *parts]) if len(keys) <= _MOST_KEYS else policy)
    for names in ([run.folder.name for run in runs], range(1, len(runs) + 1)):
        counts = Counter(labels)
        labels = [
            label if counts[label] == 1 else f"{label} ({name})"
            for label, name in zip(labels, names, strict=True)
        ]
    return labels


def workload_differences(runs: Sequence[Result]) -> list[str]:
    """The keys by which the runs' jobs differ, the seed aside."""
    return differing_keys([workload_of(run) for run in runs])


def mismatches(runs: Sequence[Result]) -> list[str]:
    """Warnings that these runs did not do the same work on the same machines."""
    runs = [run for run in runs if run.params]
    keys = differing_keys([choices_of(run) for run in runs])
    found = {
        "workload": workload_differences(runs),
        "cluster": [key for key in keys if key.startswith(("cluster.", "faults."))],
        "other params": [key for key in keys if not key.startswith(_ACCOUNTED_FOR)],
    }
    return [
        f"The runs differ in {what}: {', '.join(keys[:4])}{' and more' * (len(keys) > 4)}."
        for what, keys in found.items()
        if keys
    ]
