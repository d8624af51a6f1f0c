"""A `.py` params file: Optimus's own `params.py`, or the usual tables as dicts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from emulator.config.fields import Origin
from emulator.config.literals import Assignment
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt

_OPTIMUS_KEYS: dict[str, tuple[str, Any]] = {  # the key here, and the original's default
    "JOB_SCHEDULER": ("scheduler.policy", "UTIL"),
    "T": ("workload.slots", 20),
    "TOT_NUM_JOBS": ("workload.jobs", 60),
    "RANDOM_SEED": ("seed", 9973),
    "NODE_LIST": ("cluster.nodes", ["first", "second"]),
    "CPU_PER_NODE": ("cluster.cpu", 16),
    "MEM_PER_NODE": ("cluster.mem", 48),
    "GPU_PER_NODE": ("cluster.gpu", 2),
    "BW_PER_NODE": ("cluster.bw", 10),
    "TS_INTERVAL": ("clock.slot", 600),
    "LOSS_LITTLE_CHANGE_EPOCH_NUM": ("ps.convergence_window", 10),
    "LOSS_CONVERGENCE": ("ps.convergence_threshold", 0.05),
}
_OPTIMUS_FIXED = {
    "workload.generator": "optimus",
    "cluster.restart_delay": 30,
    "ps.measure_time": 180,
    "ps.max_tasks": 64,
}
_ONLY_UNIFORM = ("JOB_ARRIVAL", "JOB_DISTRIBUTION")
_WITHOUT_EFFECT = (
    "POISSON_LAMBDA",
    "MIN_SLEEP_UNIT",
    "DEFAULT_NUM_PS",
    "DEFAULT_NUM_WORKER",
    "LOG_LEVEL",
)
_OPTIMUS_NAMES = (*_OPTIMUS_KEYS, *_ONLY_UNIFORM, *_WITHOUT_EFFECT)


@dataclass(frozen=True)
class PythonOrigin(Origin):
    """Points at the line and the name that set a key."""

    places: Mapping[str, str] = field(default_factory=dict)

    def locate(self, key: str) -> str:
        located = super().locate(key)
        if located != f"{self.name}: {key}":  # it comes from --set
            return located
        if key in self.places:
            return f"{self.name}: {self.places[key]}"
        table, dot, rest = key.partition(".")
        return f"{self.name}: {self.places.get(table, table)}{dot}{rest}"


def places_of(given: dict[str, Assignment]) -> dict[str, str]:
    return {name: f"line {line}: {name}" for name, (_, line) in given.items()}


def read_python_params(
    path: Path, given: dict[str, Assignment], table_names: Collection[str], notes: list[str]
) -> tuple[Data, dict[str, str]]:
    """The tables, and the `places` for a `PythonOrigin`."""
    if not given:
        raise InputError(f"{path}: the file is empty apart from comments")
    places = places_of(given)
    known = [*_OPTIMUS_NAMES, *table_names]
    from_optimus = not given.keys().isdisjoint(_OPTIMUS_NAMES)
    unknown = [name for name in given if name not in known]
    for name in unknown:
        close = get_close_matches(name.upper(), _OPTIMUS_NAMES, n=1, cutoff=0.8)
        close = close or get_close_matches(name.lower(), table_names, n=1, cutoff=0.8)
        if close or not from_optimus:
            hint = (
                f'did you mean "{close[0]}"?' if close else f"the known ones are {', '.join(known)}"
            )
            raise InputError(f"{path}: {places[name]}: unknown setting; {hint}")

    tables: Data = {}
    if from_optimus:
        tables = _optimus_tables(path, given, places)
        idle = [name for name in given if name in _WITHOUT_EFFECT or name in unknown]
        idle += ["the addresses in NODE_LIST"] * ("NODE_LIST" in given)
        if idle:
            notes.append(f"{path}: these have no effect here: {', '.join(idle)}")
    for name, (value, _) in given.items():
        if isinstance(value, dict) and isinstance(tables.get(name), dict):
            tables[name] |= value
            for key in value:
                places.pop(f"{name}.{key}", None)
        elif name in table_names:
            tables[name] = value
    return tables, places


def _optimus_tables(path: Path, given: dict[str, Assignment], places: dict[str, str]) -> Data:
    def refuse(name: str, wanted: str) -> InputError:
        found = excerpt(given[name].value)
        return InputError(f"{path}: {places[name]}: should be {wanted}, not {found}")

    for name in _ONLY_UNIFORM:
        if name in given and given[name].value != "uniform":
            raise refuse(name, '"uniform", the only one that Optimus has')
    values: Data = dict(_OPTIMUS_FIXED)
    for name, (key, default) in _OPTIMUS_KEYS.items():
        value = given[name].value if name in given else default
        if name == "NODE_LIST":
            if not isinstance(value, list) or not value:
                raise refuse(name, "a list of nodes")
            value = len(value)
        elif name == "JOB_SCHEDULER" and value == "UTIL":
            value = "optimus"
        elif isinstance(value, float) and value.is_integer():
            value = int(value)  # the original is Python 2, where 120 / 2 is whole
        elif value is None:
            raise refuse(name, f"a value like {default!r}")
        values[key] = value
        if name in given:
            places[key] = places[name]
    tables: Data = {}
    for key, value in values.items():
        table, _, last = key.rpartition(".")
        (tables.setdefault(table, {}) if table else tables)[last] = value
    return tables
