"""`kill -9` at a random moment, then `emulator resume`: all six kinds on the three transports.

Each run has faults and checkpoints as often as it may, and is paced to last about three seconds.
Every third is killed again while resuming. Its outputs must equal those of an unbroken run.
"""

import contextlib
import tempfile
import time
from collections import Counter
from itertools import cycle, islice, product
from pathlib import Path
from random import Random

from benchmarks.live import wait_until
from benchmarks.measure import print_table
from tests.helpers import TRANSPORTS, cli, cli_process, new_folder, results_of, run, settings
from tests.runtime.kinds import CASES

KILLS = 54
SECONDS = 3.0


def main() -> None:
    random, counts, expected = Random(1), Counter(), {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for kind, transport in islice(cycle(product(CASES, TRANSPORTS)), KILLS):
            params, overrides = CASES[kind]
            if kind not in expected:
                expected[kind] = results_of(run(params, overrides).folder)
            pace = {"clock.speed": expected[kind]["summary"]["time"] / SECONDS}
            given = {**overrides, **pace, "hub.transport": transport, "checkpoint.interval": 0}
            folder = new_folder()
            with cli_process("run", params, *settings(given), "--out", folder):
                wait_until((folder / "params.toml").exists)
                time.sleep(random.uniform(0, SECONDS * 0.95))
            assert not (folder / "summary.json").exists()
            counts[kind, "checkpoint"] += any(Path(folder, "checkpoints").glob("*.checkpoint"))
            if random.random() < 1 / 3:
                with cli_process("resume", folder):
                    time.sleep(random.uniform(0.3, 1.2))
                counts[kind, "twice"] += 1
            resumed = cli("resume", folder, "--set", "clock.speed=max")
            counts[kind, "runs"] += 1
            counts[kind, "same"] += not resumed.returncode and results_of(folder) == expected[kind]
    columns = ("runs", "checkpoint", "twice", "same")
    rows = [(kind, *(counts[kind, column] for column in columns)) for kind in CASES]
    print_table(("Kind", "Runs", "With a checkpoint", "Killed twice", "Same results"), rows)
    assert all(counts[kind, "same"] == counts[kind, "runs"] for kind in CASES)
