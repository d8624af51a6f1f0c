import json
from typing import Annotated

import typer

from emulator.cli.connecting import ClientOption, KeysOption, LiveRunArgument, TimeoutOption
from emulator.hub.requests import ActiveJob
from emulator.runtime.client import connect
from emulator.support.units import duration

_HEADER = ("ID", "STATE", "GPUS", "WAITED", "RAN", "NODES OR REASON")


def command(
    run: LiveRunArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print every field, as JSON.")] = False,
    timeout: TimeoutOption = 30.0,
    keys: KeysOption = None,
    client: ClientOption = "client",
) -> None:
    """List the active jobs of a run that is going on, and why they wait."""
    with connect(run, timeout=timeout, keys=keys, client=client) as connection:
        jobs = connection.queue()
    if as_json:
        print(json.dumps(jobs))
        return
    rows = [_HEADER, *map(_cells, jobs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _cells(job: ActiveJob) -> tuple[str, ...]:
    name = job["id"] if job["id"].isprintable() else repr(job["id"])
    last = "; ".join(filter(None, [",".join(job["nodes"]), job["reason"]]))
    times = duration(job["wait"]), duration(job["run_time"])
    return name, job["state"], f"{job['gpus']:g}", *times, last
