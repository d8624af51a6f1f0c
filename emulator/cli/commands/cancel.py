from typing import Annotated

import typer

from emulator.cli.connecting import ClientOption, KeysOption, LiveRunArgument, TimeoutOption
from emulator.runtime.client import connect


def command(
    run: LiveRunArgument,
    jobs: Annotated[list[str], typer.Argument(metavar="JOB...", help="Their ids.")],
    timeout: TimeoutOption = 30.0,
    keys: KeysOption = None,
    client: ClientOption = "client",
) -> None:
    """Cancel jobs of a run that is going on: all of them, or none."""
    with connect(run, timeout=timeout, keys=keys, client=client) as connection:
        connection.cancel(*jobs)
