import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from emulator.outputs.addresses import await_start
from emulator.outputs.folder import LOGS
from emulator.support.errors import InputError

_PLAIN_FRAME_SECONDS = 10.0


def command(
    run: Annotated[
        Path, typer.Argument(metavar="[RUN]", help="A run folder, which need not exist yet.")
    ] = LOGS / "latest",
    once: Annotated[bool, typer.Option("--once", help="Print one frame and end.")] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Stay when the run ends, and show the next one.")
    ] = False,
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time between frames.")
    ] = 0.5,
) -> None:
    """Show a run live in the terminal, until it ends."""
    from rich.console import Console
    from rich.live import Live

    from emulator.analysis.watch.follower import Follower
    from emulator.analysis.watch.screen import frame

    if not 0.01 <= interval <= 3600:
        raise InputError(f"--interval: should be from 0.01 to 3600 seconds, not {interval}")
    if os.path.isfile(run):
        raise InputError(f"{run}: this is a file; give a run folder")
    await_start(run)
    follower, console = Follower(Path(os.path.realpath(run))), Console()
    follower.refresh()
    if once and not follower.has_begun:
        raise InputError(f"{run}: there is no run here")
    if not once and (follow or not follower.is_over):
        with suppress(OSError):
            os.nice(10)  # where cores are few, the run comes first
        printed_at = 0.0
        with Live(console=console, screen=True, auto_refresh=False) as live:
            while follow or not follower.is_over:
                if console.is_terminal:
                    live.update(frame(follower, *console.size), refresh=True)
                elif not printed_at or time.monotonic() - printed_at >= _PLAIN_FRAME_SECONDS:
                    printed_at = time.monotonic()
                    console.print(frame(follower, *console.size), "", sep="\n")
                time.sleep(interval)
                if not follower.running and Path(os.path.realpath(run)) != follower.folder:
                    follower = Follower(Path(os.path.realpath(run)))
                follower.refresh()
            live.update("")
    console.print(frame(follower, console.width, console.height - 1))
