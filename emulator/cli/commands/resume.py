from typing import Annotated

import typer

from emulator.cli import detaching
from emulator.cli.display import Display
from emulator.cli.options import DetachOption, OutOption, RunArgument, SetOption
from emulator.cli.printing import say
from emulator.runtime.resume import Branch, Resume, changes_to_results
from emulator.runtime.stored import StoredRun
from emulator.support.errors import InputError, excerpt
from emulator.support.units import parse_duration


def command(
    run: RunArgument,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Branch at this emulated time: 5400, 90m, 36h or 2d."),
    ] = None,
    overrides: SetOption = None,
    out: OutOption = None,
    detach: DetachOption = False,
) -> None:
    """Go on with a run that stopped, or branch from one with --at or --out."""
    started = detaching.detach() if detach else None
    if at is not None or out is not None:
        Display(Branch(run, None if at is None else _seconds(at), overrides, out), started).run()
    elif (stored := StoredRun(run, overrides)).finished and not changes_to_results(
        stored, overrides
    ):
        say(f"The run in {run} has finished already")
    else:
        Display(Resume(run, overrides), started).run()


def _seconds(text: str) -> float:
    if (seconds := parse_duration(text)) is None:
        raise InputError(f"--at {excerpt(text)}: should be a time like 5400, 90m, 36h or 2d")
    return seconds
