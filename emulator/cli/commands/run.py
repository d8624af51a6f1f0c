from typing import Annotated

import typer

from emulator.cli import detaching
from emulator.cli.display import Display, describe, say_notes
from emulator.cli.options import DetachOption, OutOption, ParamsArgument, SetOption
from emulator.cli.printing import say
from emulator.runtime.launch import Launch
from emulator.runtime.setup import Setup, load_params


def command(
    params: ParamsArgument,
    overrides: SetOption = None,
    out: OutOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the inputs and say what would run.")
    ] = False,
    detach: DetachOption = False,
) -> None:
    """Run an emulation."""
    started = detaching.detach() if detach else None
    launch = Launch(Setup.of(load_params(params, overrides)), out)
    if dry_run:
        launch.close()
        say(f"Would run {describe(launch.setup)}, into {out or 'a new folder under logs/'}")
        say_notes(launch.setup)
    else:
        Display(launch, started).run()
