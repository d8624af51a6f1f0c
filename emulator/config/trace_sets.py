"""A set of trace files as replicates, of which the seed picks one."""

import glob
import os

from emulator.config.fields import Origin
from emulator.support.data import Data
from emulator.support.errors import InputError


def pick_trace(workload: Data, seed: object, origin: Origin) -> None:
    """Where `trace` is a list or a pattern, move the files to `traces` and leave one in `trace`."""
    given, files = workload.get("trace"), workload.get("traces")
    if isinstance(given, list) or _is_pattern(given, origin):
        files = _expanded(given, origin, "workload.trace")
    elif files is not None:
        files = _expanded(files, origin, "workload.traces")
        is_replaced = isinstance(given, str) and origin.absolute(given) not in files
        if is_replaced and "workload.traces" not in origin.overridden_keys:
            del workload["traces"]
            return
    if files and isinstance(seed, int):
        workload.update(traces=files, trace=trace_for(files, seed))


def trace_for(files: list[str], seed: int) -> str:
    return files[(seed - 1) % len(files)]


def _is_pattern(path: object, origin: Origin) -> bool:
    if not isinstance(path, str) or "*" not in path or "\0" in path:
        return False
    return not os.path.exists(origin.absolute(path))


def _expanded(given: object, origin: Origin, key: str) -> list[str]:
    names = given if isinstance(given, list) else [given]
    if not names or not all(isinstance(name, str) and name and "\0" not in name for name in names):
        raise InputError(f"{origin.locate(key)}: should be a file, a pattern or a list of files")
    files = []
    for name in names:
        found = [origin.absolute(str(name))]
        if _is_pattern(name, origin):
            found = sorted(glob.glob("*".join(map(glob.escape, found[0].split("*")))))
        if not found:
            raise InputError(f"{origin.locate(key)}: no file matches {name}")
        files += found
    return list(dict.fromkeys(files))
