"""`kill -9` of an open run at a random moment while three clients submit, then `emulator resume`.

The clients go on through each kill. Each job's tenant names its client and its number, so that
a job which was submitted twice would show. Half the runs save checkpoints as often as they may.
"""

import contextlib
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random
from threading import Event

import emulator
from benchmarks.live import wait_until
from benchmarks.measure import print_table
from emulator.runtime.replay import replay
from tests.helpers import TRANSPORTS, cli_process, csv_rows, new_folder, settings

KILLS, CLIENTS = 20, 3
COLUMNS = ("kills", "acknowledged", "lost", "repeated", "replayed identically")


def main() -> None:
    random, totals = Random(1), {transport: Counter() for transport in TRANSPORTS}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for number in range(KILLS):
            transport = TRANSPORTS[number % len(TRANSPORTS)]
            given = {"hub.transport": transport, "checkpoint.interval": 5 * (number % 2)}
            given["scheduler.sync"] = "live" if number % 4 > 1 else "lockstep"
            totals[transport].update(_one_kill(given, random.uniform(0.1, 1.2)))
    rows = [(name, *(f"{own[column]:,}" for column in COLUMNS)) for name, own in totals.items()]
    print_table(("Transport", *map(str.capitalize, COLUMNS)), rows)
    whole = sum(totals.values(), Counter())
    assert (whole["lost"], whole["repeated"], whole["replayed identically"]) == (0, 0, KILLS)


def _one_kill(given: dict, seconds: float) -> dict[str, int]:
    folder, enough, acknowledged = new_folder(), Event(), {}
    with ThreadPoolExecutor(CLIENTS) as pool:
        with cli_process("run", "testbed", *settings(given), "--out", folder):
            wait_until((folder / "command-endpoint").exists)
            clients = [
                pool.submit(_submit, folder, n, enough, acknowledged) for n in range(CLIENTS)
            ]
            wait_until(lambda: acknowledged)
            time.sleep(seconds)
        with cli_process("resume", folder) as resumed:
            before = len(acknowledged)
            wait_until(lambda: len(acknowledged) > before + 100)
            enough.set()
            for client in clients:
                client.result()
            emulator.connect(folder).close()
            assert resumed.wait() == 0, resumed.stderr.read()
    rows = csv_rows(folder / "jobs.csv")
    completed = {(row["tenant"], row["id"]) for row in rows if row["status"] == "completed"}
    return {
        "kills": 1,
        "acknowledged": len(acknowledged),
        "lost": len(acknowledged.items() - completed),
        "repeated": len(rows) - len({row["tenant"] for row in rows}),
        "replayed identically": replay(folder).difference is None,
    }


def _submit(folder: Path, client: int, enough: Event, acknowledged: dict[str, str]) -> None:
    with emulator.connect(folder, timeout=120) as run:
        for number in count():
            if enough.is_set():
                return
            name = f"c{client}-{number}"
            acknowledged[name] = run.submit(gpus=1, duration=0.005, tenant=name)
