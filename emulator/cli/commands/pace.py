import time
from typing import Annotated

import typer

from emulator.cli.options import RunArgument
from emulator.config.loading import parse_value
from emulator.config.schema import checked_speed
from emulator.outputs.addresses import await_start
from emulator.outputs.control import read_status, request_pace
from emulator.outputs.lock import is_locked
from emulator.protocol import PaceRequest
from emulator.support.errors import InputError, excerpt

_PATIENCE_SECONDS = 5.0


def command(
    run: RunArgument,
    pace: Annotated[
        str,
        typer.Argument(metavar="PACE", help='"pause", "continue", a speed such as 60, or "max".'),
    ],
) -> None:
    """Pause a run, continue it, or give it a new speed."""
    change = _change(pace)
    await_start(run)
    if not is_locked(run):
        raise InputError(f"{run}: no run is going on in this folder")
    request_pace(run, change)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and is_locked(run):
        status = read_status(run)
        paused = status.get("state") == "paused"
        if status and paused == change["paused"] and change.get("speed") in (None, status["speed"]):
            going = "Paused" if paused else f"Going at speed {status['speed']}"
            print(f"{going} at {status['time']:.1f} s")
            return
        time.sleep(0.02)
    print("Asked; the run has not answered yet" if is_locked(run) else "The run has ended")


def _change(pace: str) -> PaceRequest:
    if pace in ("pause", "continue"):
        return {"paused": pace == "pause"}
    try:
        return {"paused": False, "speed": checked_speed(parse_value(pace))}
    except ValueError:
        wanted = '"pause", "continue", "max" or a speed above 0'
        raise InputError(f"pace {excerpt(pace)}: should be {wanted}") from None
