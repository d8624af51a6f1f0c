from typing import Annotated

import typer

from emulator.cli.connecting import ClientOption, KeysOption, LiveRunArgument, TimeoutOption
from emulator.runtime.client import connect


def command(
    run: LiveRunArgument,
    action: Annotated[str, typer.Argument(metavar="ACTION", help="drain, fail or repair.")],
    node: Annotated[str, typer.Argument(metavar="NODE", help="Its name or its number.")],
    timeout: TimeoutOption = 30.0,
    keys: KeysOption = None,
    client: ClientOption = "client",
) -> None:
    """Drain, fail or repair a node of a run that is going on."""
    with connect(run, timeout=timeout, keys=keys, client=client) as connection:
        connection.node(action, node)
