"""Checking the `after` column: which jobs must complete before another may start."""

import re
from graphlib import CycleError, TopologicalSorter

from emulator.support.errors import InputError, excerpt
from emulator.traces.log import ID, LABELS, LINE, JobLog


def link(log: JobLog) -> None:
    """Turn each `after` cell into a list of ids, refusing unknown ones and cycles."""
    lines = {entry[ID]: entry[LINE] for entry in log.entries}
    graph = {}
    for index, entry in enumerate(log.entries):
        if (text := entry[LABELS].get("after")) is None:
            continue
        names = [part.strip() for part in ([text] if text in lines else text.split("|"))]
        if not all(name in lines or name in log.dropped_ids for name in names):
            names = re.split(r"[|;,\s]+", text)
        parents = list(dict.fromkeys(filter(None, names)))
        for parent in parents:
            if parent not in lines and parent not in log.dropped_ids:
                raise InputError(
                    f"{log.path}: line {entry[LINE]}: after names {excerpt(parent)}, which is no"
                    " job of this trace"
                )
        graph[entry[ID]] = parents
        log.entries[index] = (*entry[:LABELS], {**entry[LABELS], "after": parents}, entry[LINE])
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        chain = " after ".join(excerpt(name) for name in cycle[:6])
        raise InputError(
            f"{log.path}: line {lines[cycle[0]]}: jobs wait for each other: {chain}"
            + (" ..." if len(cycle) > 6 else "")
        ) from None


def prune(log: JobLog) -> None:
    """A job does not wait for one that was dropped or left out."""
    kept, cut = {entry[ID] for entry in log.entries}, 0
    for entry in log.entries:
        if (parents := entry[LABELS].get("after")) is not None:
            entry[LABELS]["after"] = remaining = [name for name in parents if name in kept]
            cut += len(parents) - len(remaining)
            if not remaining:
                del entry[LABELS]["after"]
    if cut:
        log.note(f"ignored {cut:,} of the dependencies, on jobs that are left out")
