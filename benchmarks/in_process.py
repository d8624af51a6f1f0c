"""Measuring runs inside this process, where start-up would hide how their cost grows."""

import gc
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import emulator
from benchmarks.measure import REFERENCE_SECONDS, reference_loop


def cpu_of_run(params: str | Path, overrides: Mapping[str, object]) -> float:
    """Unscaled seconds, from reading the trace to writing the files."""
    with tempfile.TemporaryDirectory() as folder:
        gc.collect()
        began = time.process_time()
        emulator.run(params, {"hub.transport": "inline", **overrides}, out=folder)
        return time.process_time() - began


def scale_now() -> float:
    """What turns CPU time just measured into that of the reference machine."""
    return REFERENCE_SECONDS / reference_loop()
