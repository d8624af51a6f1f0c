"""Slurm's ways of writing counts, memory, generic resources and states."""

import re
from collections.abc import Mapping
from functools import lru_cache

from emulator.traces.log import NEVER_STARTED, STILL_RUNNING, Request, rigid_request
from emulator.traces.rigid import MOST_TASKS
from emulator.traces.times import NO_TIME, Dates, clock_length

EXPORT = (
    "export with: sacct -a -X -P -S 2025-01-01 -E now -o JobID,User,Account,Partition,State,"
    "Submit,Eligible,Start,End,Timelimit,Priority,NNodes,NCPUS,ReqMem,ReqTRES,AllocTRES"
)
CPU_COLUMNS = ("ncpus", "alloccpus", "reqcpus")
GPU_COLUMNS = ("alloctres", "reqtres", "allocgres", "reqgres")
NODE_COLUMNS = ("nnodes", "allocnodes", "reqnodes")
REQUEST_COLUMNS = (*CPU_COLUMNS, *GPU_COLUMNS, *NODE_COLUMNS, "reqmem")
LENGTH_COLUMNS = ("elapsedraw", "elapsed", "suspended")
NO_DATE = (
    "times with no date, as SLURM_TIME_FORMAT=relative gives for today, are taken as one day's"
)
DAY = 86400

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d+)?)([kmgtp]?)([cn?]?)")
_GRES = re.compile(r"(?:^|[,:/])gpu(?::(?!\d+(?:[,(]|$))([^:,(]+))?(?::(\d{1,9}))?(?=[,(]|$)")
_SHARDS = re.compile(r"(?:^|,)(shard|mps)(?::[^:,(]+)?:(\d{1,9})(?=[,(]|$)")
TIME_OF_DAY = re.compile(r"[012]\d:[0-5]\d:[0-5]\d")
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_PER_CPU_FLAG = 2**31
"""Some versions leak this flag into the megabytes that they print."""
_UNFINISHED = {"pending": NEVER_STARTED, "running": STILL_RUNNING, "suspended": STILL_RUNNING}


@lru_cache(4096)
def count(text: str) -> float:
    """A count such as `12` or `1.50K`; 0 for a blank or a range."""
    if text.isdecimal() and len(text) < 8:
        return float(text)
    if not text or "-" in text[1:]:
        return 0.0
    match = _AMOUNT.fullmatch(text.lower())
    if not match or (value := float(match[1]) * 1024 ** _POWERS[match[2]]) > MOST_TASKS:
        raise ValueError(text)
    return float(round(value))


def memory(text: str, cpus: float, nodes: float) -> float:
    """The whole job's GiB from `2800Mc`, `62.50Gn` or `500G`; 0 if that is unknown."""
    if not (match := _AMOUNT.fullmatch(text)):
        return 0.0
    megabytes, per = float(match[1]) * 1024.0 ** (_POWERS[match[2] or "m"] - 2), match[3]
    if _PER_CPU_FLAG <= megabytes < 2 * _PER_CPU_FLAG:
        megabytes, per = megabytes - _PER_CPU_FLAG, "c"
    if megabytes >= _PER_CPU_FLAG:
        return 0.0
    return megabytes * {"c": cpus, "n": nodes or 1}.get(per, 1) / 1024


def gres_gpus(text: str) -> dict[str, float]:
    """The GPUs of each type in `gpu:2` or `gpu:a100:4(S:0-1),gpu:t4:1`."""
    found: dict[str, float] = {}
    for gpu_type, number in _GRES.findall(text.lower().replace(":no_consume", "")):
        found[gpu_type] = found.get(gpu_type, 0) + count(number or "1")
    return found


def gres_shards(text: str, name: str = "shard") -> int:
    """The shards in `gpu:a100:1,shard:a100:4(S:0)`, or with `mps` the shares of that."""
    return sum(int(number) for found, number in _SHARDS.findall(text.lower()) if found == name)


def shards(cells: Mapping[str, str], name: str = "shard") -> float:
    """The shards of GPUs that a job held, or with `mps` the shares of that."""
    if name not in "".join(cells.values()).lower():
        return 0.0
    tres = tres_entries(cells.get("alloctres") or cells.get("reqtres", ""))
    typed = (count(n) for entry, n in tres.items() if entry.startswith(f"gres/{name}:"))
    gres = cells.get("allocgres") or cells.get("reqgres", "")
    return count(tres.get(f"gres/{name}", "")) or sum(typed) or gres_shards(gres, name)


def tres_entries(text: str) -> dict[str, str]:
    # In fixed-width output a plus sign marks the entry that was cut.
    entries = (entry.partition("=") for entry in text.lower().split(",") if entry[-1:] != "+")
    return {name: amount for name, _, amount in entries if amount}


def _typed_gpus(tres: Mapping[str, str]) -> dict[str, float]:
    return {name[9:]: count(n) for name, n in tres.items() if name.startswith("gres/gpu:")}


def request(cells: Mapping[str, str]) -> Request:
    """What a job held, from those `REQUEST_COLUMNS` that an export has. May raise ValueError."""
    tres = tres_entries(cells.get("alloctres") or cells.get("reqtres", ""))
    # An allocation of 0 is a job that never ran, whatever it asked for.
    cpus = count(cells.get("ncpus") or cells.get("alloccpus") or tres.get("cpu", ""))
    if not cpus and not (cells.get("ncpus") or cells.get("alloccpus")):
        cpus = count(cells.get("reqcpus", ""))
    nodes = count(cells.get("nnodes", "")) or count(cells.get("allocnodes") or tres.get("node", ""))
    nodes = nodes or count(cells.get("reqnodes", ""))
    gpus, types = 0.0, dict[str, float]()
    if "gpu" in "".join(cells.values()).lower():
        types = _typed_gpus(tres)
        gpus = count(tres.get("gres/gpu", "")) or sum(types.values())
        per_node = gres_gpus(cells.get("reqgres", ""))
        gpus = gpus or sum(gres_gpus(cells.get("allocgres", "")).values())
        gpus = gpus or sum(per_node.values()) * (nodes or 1)
        # A job is held to the type of GPU that it asked for, not to the one that it was given.
        if cells.get("reqtres") or per_node:
            types = _typed_gpus(tres_entries(cells.get("reqtres", ""))) | per_node
    return rigid_request(
        gpus,
        cpus,
        mem=memory(tres.get("mem", ""), cpus, nodes)
        or memory(cells.get("reqmem", "").lower(), cpus, nodes),
        max_nodes=int(nodes),
        recorded_nodes=int(nodes),
        gpu_types="|".join(sorted(filter(None, types))),
    )


def state(text: str) -> tuple[str, str | None]:
    """`CANCELLED by 1300204` is `cancelled`. With it, the reason to drop the job, if any."""
    name = text.lower().partition(" ")[0].rstrip("+")
    return name, _UNFINISHED.get(name)


def moment(text: str, dates: Dates, today: float = DAY) -> float | None:
    """Seconds since 1970, or None for what has not happened. May raise ValueError."""
    if text.lower() in NO_TIME:
        return None
    if text.isdecimal() and len(text) < 12:  # SLURM_TIME_FORMAT=%s
        return float(text) or None
    return today + clock_length(text) if TIME_OF_DAY.fullmatch(text) else dates.read(text)


def run_time(span: float | None, raw: str, elapsed: str, suspended: str) -> float | None:
    """From End less Start, and `LENGTH_COLUMNS`.

    The span also holds any time for which the job was suspended, and any change of the clocks.
    """
    if raw.isdecimal() and len(raw) < 12:
        return float(raw)
    # A spreadsheet may have cut the seconds off, which would pass for minutes and seconds.
    if (span is None or elapsed.count(":") == 2) and (length := _length(elapsed)) is not None:
        return length
    return span and max(0.0, span - (_length(suspended) or 0))


@lru_cache(1 << 16)
def _length(text: str) -> float | None:
    try:
        return clock_length(text)
    except ValueError:
        return None


def time_limit(text: str) -> float | None:
    """From `Timelimit` or the minutes of `TimelimitRaw`; None for such as `UNLIMITED`."""
    try:
        return clock_length(text) or None
    except ValueError:
        return float(text) * 60 or None if text.isdecimal() and len(text) < 9 else None
