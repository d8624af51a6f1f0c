"""A decision, and checking that one from outside is well formed."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from emulator.cluster.shape import Placement
from emulator.protocol import Allocate, DecisionExtras, DecisionPayload, Entry
from emulator.support.data import Data
from emulator.support.errors import excerpt

_LARGEST_WHOLE = 2**53
_DEEPEST = 8


@dataclass(slots=True)
class Decision:
    """What a policy answers. `Plan.decision` builds one."""

    allocate: Allocate = field(default_factory=dict)
    """Job id to `{"placement": ...}` and what the job's kind allows."""
    wake_at: float | None = None
    """A time at which to be asked again, whatever the policy's triggers."""
    resize: int | None = None
    """The number of nodes that the cluster should have."""
    log: list[Data] | None = None
    """Entries for `run.log`, each with an `event`."""
    counters: dict[str, float] | None = None
    """Numbers to add to the summary's `counters`."""
    reject: list[str] | None = None
    """The ids of jobs that have never started, to end as `rejected`."""
    kill: list[str] | None = None
    """The ids of jobs to end as `cancelled`. What they hold is free for this same decision."""
    gauges: dict[str, float] | None = None
    """Numbers for `exp-stats.txt`. Each is in every line, until a later decision changes it."""


def validate_decision(payload: Data) -> DecisionPayload:
    """The known fields of a decision as plain data. Raises ValueError if it is malformed."""
    allocate = payload.get("allocate", {})
    if not isinstance(allocate, dict):
        raise ValueError(f"allocate should be a map of job ids, not {excerpt(allocate)}")
    return {
        "round": whole(payload.get("round"), "round"),
        "allocate": {job: validate_entry(job, entry) for job, entry in allocate.items()},
        "wall": 0.0,
        **validate_extras(payload),
    }


def validate_extras(payload: Data) -> DecisionExtras:
    valid: DecisionExtras = {}
    if (wake_at := payload.get("wake_at")) is not None:
        valid["wake_at"] = _finite(wake_at, "wake_at")
    if (resize := payload.get("resize")) is not None:
        valid["resize"] = whole(resize, "resize")
    if log := payload.get("log"):
        if not isinstance(log, list) or not all(isinstance(entry, dict) for entry in log):
            raise ValueError(f"log should be a list of maps, not {excerpt(log)}")
        valid["log"] = _plain(log)
    if counters := payload.get("counters"):
        if not isinstance(counters, dict):
            raise ValueError(f"counters should be a map of numbers, not {excerpt(counters)}")
        valid["counters"] = {_text(k): _finite(value, "a counter") for k, value in counters.items()}
        if any(abs(value) > _LARGEST_WHOLE for value in valid["counters"].values()):
            raise ValueError("a counter is too large to add up")
    if gauges := payload.get("gauges"):
        if not isinstance(gauges, dict):
            raise ValueError(f"gauges should be a map of numbers, not {excerpt(gauges)}")
        valid["gauges"] = {_text(name): _finite(value, "a gauge") for name, value in gauges.items()}
    for key in ("reject", "kill"):
        if jobs := payload.get(key):
            if not isinstance(jobs, list | tuple):
                raise ValueError(f"{key} should be a list of job ids, not {excerpt(jobs)}")
            valid[key] = [_text(job) for job in jobs]
    return valid


def validate_entry(job: object, entry: object) -> Entry:
    _text(job)
    if not isinstance(entry, dict) or "placement" not in entry:
        raise ValueError(f"the entry for job {excerpt(job)} should be a map with a placement")
    valid: Entry = {"placement": validate_placement(entry["placement"])}
    if len(entry) > 1:
        valid |= _plain({key: value for key, value in entry.items() if key != "placement"})
    return valid


def validate_placement(placement: object) -> Placement:
    """Integers of any type become `int`, and entries with no tasks are dropped."""
    if type(placement) is tuple and _is_valid(placement):
        return placement
    if not isinstance(placement, list | tuple):
        raise ValueError(f"a placement should be a list, not {excerpt(placement)}")
    entries = []
    for entry in placement:
        if not isinstance(entry, list | tuple) or len(entry) != 3:
            raise ValueError(f"a placement holds [node, role, count], not {excerpt(entry)}")
        if count := whole(entry[2], "a count"):
            entries.append((whole(entry[0], "a node"), _text(entry[1]), count))
    return tuple(entries)


def _is_valid(placement: tuple[Any, ...]) -> bool:
    for entry in placement:
        if type(entry) is not tuple or len(entry) != 3:
            return False
        node, role, count = entry
        if not (type(node) is type(count) is int and type(role) is str and role.isascii()):
            return False
        if not (0 <= node < _LARGEST_WHOLE and 0 < count < _LARGEST_WHOLE):
            return False
    return True


def whole(value: Any, what: str) -> int:
    if type(value) is int and -_LARGEST_WHOLE < value < _LARGEST_WHOLE:
        return value
    number = _finite(value, what)
    if not number.is_integer() or abs(number) >= _LARGEST_WHOLE:
        raise ValueError(f"{what} should be a whole number, not {excerpt(value)}")
    return int(number)


def _finite(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) < math.inf:
        raise ValueError(f"{what} should be a finite number, not {excerpt(value)}")
    return float(value)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"ids, roles and map keys should be strings, not {excerpt(value)}")
    value.encode()  # JSON can smuggle in half a surrogate pair, which no file can hold
    return str(value)


def _plain(value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise ValueError("values are nested too deeply")
    if hasattr(value, "tolist"):
        value = value.tolist()  # numpy
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, dict):
        return {_text(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return whole(value, "a value") if isinstance(value, int) else _finite(value, "a value")
