"""Reading traces: a million rows of `sacct` output in 15 CPU s and 1 GiB, at linear cost.

Each figure is a whole process. `inspect` reads the file and sums it up; `--dry-run` reads it,
hashes it and builds the run. The `sacct` files are seeded, with the columns of the export that
docs/guides/replay.md gives: 500 users, a priority for each job, and one job in ten that never ran.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from benchmarks.measure import measure, print_table

HEADER = (
    "JobID|User|Account|Partition|State|Submit|Eligible|Start|End|Timelimit|Priority|NNodes|NCPUS"
    "|ReqMem|ReqTRES|AllocTRES\n"
)
STATES = ("COMPLETED", "COMPLETED", "COMPLETED", "FAILED", "TIMEOUT")
EMULATOR = (sys.executable, "-m", "emulator")


def sacct_rows(count: int) -> Iterator[str]:
    draw, now = Random(1).random, datetime(2024, 1, 1)
    for number in range(count):
        now += timedelta(seconds=int(draw() * 30))
        user, gpus, cpus = int(draw() * 500), int(draw() * 5), 2 ** int(draw() * 7)
        memory, hours = 4 * (1 + int(draw() * 32)), 1 + int(draw() * 23)
        submit = eligible = now.isoformat()
        began = now + timedelta(seconds=int(draw() * 3600))
        start, end = (
            began.isoformat(),
            (began + timedelta(seconds=1 + int(draw() * 3e3))).isoformat(),
        )
        state = STATES[int(draw() * len(STATES))]
        if draw() < 0.1:
            eligible = start
        if draw() < 0.1:
            state, start = f"CANCELLED by {1000 + user}", "None"
        tres = (
            f"billing={cpus},cpu={cpus},{f'gres/gpu={gpus},' if gpus else ''}mem={memory}G,node=1"
        )
        yield (
            f"{10**6 + number}|user{user}|lab{user // 10}|{'gpu' if gpus else 'cpu'}|{state}"
            f"|{submit}|{eligible}|{start}|{end}|{hours:02}:00:00|{int(draw() * 1e6)}|1|{cpus}"
            f"|{memory}G|{tres}|{tres}\n"
        )


def rows(folder: Path) -> Iterator[tuple[object, ...]]:
    for count in (100_000, 1_000_000):
        path = folder / f"{count}.psv"
        with path.open("w") as file:
            file.write(HEADER)
            file.writelines(sacct_rows(count))
        cost = measure([*EMULATOR, "trace", "inspect", path, "--json"])
        assert json.loads(cost.output)["rows"] == count
        yield f"{count:,}", "trace inspect", f"{cost.scaled:.1f}", f"{cost.mib:.0f}"
    cost = measure([*EMULATOR, "run", "replay", "--set", f"workload.trace={path}", "--dry-run"])
    yield f"{count:,}", "run --dry-run", f"{cost.scaled:.1f}", f"{cost.mib:.0f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(("`sacct` rows", "Command", "Scaled CPU s", "MiB"), rows(Path(folder)))


if __name__ == "__main__":
    main()
