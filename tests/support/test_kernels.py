"""Compiled kernels follow their sources, and run where nothing can be kept."""

import os
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT

INNER = "from emulator.support.kernels import kernel\n@kernel()\ndef inner(): return {}\n"
OUTER = """
from emulator.support.kernels import kernel
from inner import inner
@kernel(inner)
def outer(): return inner()
print(outer())
"""


def run_outer(value, **environment):
    Path("inner.py").write_text(INNER.format(value))
    if not Path("outer.py").exists():
        Path("outer.py").write_text(OUTER)
    inherited = {key: text for key, text in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment = inherited | {"PYTHONPATH": str(ROOT), **environment}
    command = [sys.executable, "-B", "outer.py"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_a_cached_kernel_follows_a_change_to_one_that_it_calls():
    assert run_outer(1).stdout == "1\n"
    assert list(Path("__pycache__").glob("outer.*.nbi"))
    assert run_outer(22).stdout == "22\n"


def test_a_kernel_runs_with_no_writable_cache_folder():
    Path("__pycache__").write_text("a file, where the folder would be")
    nowhere = str(Path("__pycache__/home").resolve())
    done = run_outer(3, HOME=nowhere, XDG_CACHE_HOME=nowhere)
    assert done.stdout == "3\n"
    assert done.stderr.count("set NUMBA_CACHE_DIR") == 1
