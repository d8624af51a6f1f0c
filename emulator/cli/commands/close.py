from emulator.cli.connecting import ClientOption, KeysOption, LiveRunArgument, TimeoutOption
from emulator.runtime.client import connect


def command(
    run: LiveRunArgument,
    timeout: TimeoutOption = 30.0,
    keys: KeysOption = None,
    client: ClientOption = "client",
) -> None:
    """Have a run take no more jobs, finish those that it has, and end."""
    with connect(run, timeout=timeout, keys=keys, client=client) as connection:
        connection.close()
