"""The scheduling flags in a `SubmitLine`. It is only read, and only up to the script's name."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from emulator.traces.table import name_set

_WORD = re.compile(r"""(?:[^\s"']+|"[^"]*"|'[^']*'|["'])+""")
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_COMMANDS = ("sbatch", "srun", "salloc")
_SHORT = {
    "a": "array",
    "b": "begin",
    "c": "cpus-per-task",
    "C": "constraint",
    "d": "dependency",
    "H": "hold",
    "n": "ntasks",
    "N": "nodes",
    "p": "partition",
    "t": "time",
    "w": "nodelist",
    "x": "exclude",
}
_SHORT_SWITCHES = frozenset("EHhIkKlOQsuvVWXZ")
_SWITCHES = name_set(
    "bell contiguous disable-status exact exclusive get-user-env hold ignore-pbs immediate"
    " kill-command kill-on-bad-exit label multi-prog nice no-allocate no-bell no-kill no-requeue"
    " no-shell overcommit overlap oversubscribe parsable preserve-env propagate pty quiet"
    " quit-on-interrupt reboot requeue share spread-job test-only unbuffered use-min-nodes"
    " verbose wait x11"
)
"""The long options that take no value, or take one only after an equals sign."""
_DEFAULT_NICE = 100


class Size(NamedTuple):
    """What the line says of the job's layout. `#SBATCH` lines may have said more."""

    tasks: int | None = None
    cpus_per_task: int | None = None
    tasks_per_node: int | None = None
    min_nodes: int | None = None
    max_nodes: int | None = None
    memory_per: str | None = None
    """`node` or `cpu`."""
    exclusive: bool = False
    nodelist: str = ""
    exclude: str = ""


class Flags(NamedTuple):
    size: Size = Size()
    interactive: bool = False
    partitions: tuple[str, ...] = ()
    time: str = ""
    constraint: str = ""
    reservation: str = ""
    dependency: str = ""
    throttle: int | None = None
    begin: str = ""
    hold: bool = False
    nice: int = 0
    requeue: bool | None = None


@lru_cache(1 << 12)
def flags_of(line: str, part: int = 0) -> Flags:
    """For a heterogeneous job, those of one `part`. What cannot be read is left unset."""
    words = [_QUOTED.sub(r"\1\2", word) for word in _WORD.findall(line)]
    command = words[0].rpartition("/")[2] if words else ""
    if command not in _COMMANDS:
        return Flags()
    parts = _options(iter(words[1:]))
    given = parts[part] if part < len(parts) else {}
    # What holds the first part of a heterogeneous job holds them all.
    shared = parts[0] | given
    return Flags(
        _size(given),
        interactive=command != "sbatch",
        partitions=tuple(filter(None, given.get("partition", "").split(","))),
        time=shared.get("time", ""),
        constraint=given.get("constraint", ""),
        reservation=given.get("reservation", ""),
        dependency=shared.get("dependency", ""),
        throttle=_whole(given.get("array", "").partition("%")[2]),
        begin=shared.get("begin", ""),
        hold="hold" in shared,
        nice=_nice(shared["nice"]) if "nice" in shared else 0,
        requeue=False if "no-requeue" in shared else True if "requeue" in shared else None,
    )


def _options(words: Iterator[str]) -> list[dict[str, str]]:
    parts: list[dict[str, str]] = [{}]
    for word in words:
        if word == ":":
            parts.append({})
        elif word.startswith("--") and word != "--":
            name, equals, value = word[2:].partition("=")
            if name == "wrap":  # Slurm keeps no quotes, so the command's words would pass for ours
                break
            parts[-1][name] = value if equals or name in _SWITCHES else next(words, "")
        elif word.startswith("-") and word != "--":
            for index, letter in enumerate(word[1:], 2):
                value = "" if letter in _SHORT_SWITCHES else word[index:] or next(words, "")
                parts[-1][_SHORT.get(letter, letter)] = value
                if letter not in _SHORT_SWITCHES:
                    break
        else:
            break
    return parts


def _size(given: dict[str, str]) -> Size:
    least, _, most = given.get("nodes", "").partition("-")
    return Size(
        tasks=_whole(given.get("ntasks", "")),
        cpus_per_task=_whole(given.get("cpus-per-task", "")),
        tasks_per_node=_whole(given.get("ntasks-per-node", given.get("tasks-per-node", ""))),
        min_nodes=_whole(least),
        max_nodes=_whole(most or least),
        memory_per="cpu" if "mem-per-cpu" in given else "node" if "mem" in given else None,
        # With a value, as in `--exclusive=user`, a job shares its nodes with some others.
        exclusive=given.get("exclusive") == "",
        nodelist=given.get("nodelist", ""),
        exclude=given.get("exclude", ""),
    )


def _whole(text: str) -> int | None:
    return int(text) or None if text.isdecimal() and len(text) < 10 else None


def _nice(text: str) -> int:
    if not text:
        return _DEFAULT_NICE
    return (_whole(text.lstrip("+-")) or 0) * (-1 if text[0] == "-" else 1)
