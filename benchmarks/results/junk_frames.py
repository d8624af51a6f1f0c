"""100,000 seeded malformed, oversized, stale and out-of-turn frames, sent to a run on loopback.

Half come from the attached scheduler and half from a stranger. Each must get an `error`.
"""

import contextlib
import tempfile
from random import Random

from benchmarks.measure import print_table
from emulator import Emulation
from emulator.components.scheduler import Scheduler
from tests.helpers import external_run, results_of, run_attached
from tests.hub.peer import serve_with_junk

OVERRIDES = {"scheduler.max_frame": 0.01}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        clean = results_of(run_attached("demo", OVERRIDES, "fifo"))
        a_round = -(-100_000 // clean["summary"]["decisions"])
        with external_run("demo", OVERRIDES) as (endpoint, outcome):
            scheduler = Scheduler(Emulation("demo").policy, "fifo")
            sent = serve_with_junk(endpoint, scheduler, a_round, Random(7), oversized=12_000)
            same = results_of(outcome.result().folder) == clean
    print_table(("Frames", "Results unchanged"), [(f"{sent:,}", same)])
    assert same
