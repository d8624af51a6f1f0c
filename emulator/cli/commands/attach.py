from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.closing import closing_lines
from emulator.cli.printing import say
from emulator.config.loading import parse_overrides
from emulator.outputs.addresses import ENDPOINT, await_start
from emulator.runtime.attach import attach
from emulator.runtime.launch import Outcome
from emulator.support.errors import InputError


def command(
    policy: Annotated[str, typer.Argument(help="A built-in name, file.py:Class or module:Class.")],
    endpoint: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The run's address, or its folder.")
    ] = "tcp://127.0.0.1:5555",
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Override one of the run's scheduler.options."),
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0, max=1e6, help="Seconds to wait for the run to answer.")
    ] = 30.0,
    keys: Annotated[
        Path | None, typer.Option(metavar="DIR", help="CURVE keys, as `emulator keys` makes.")
    ] = None,
    client: Annotated[str, typer.Option(metavar="NAME", help="Whose key to use.")] = "client",
) -> None:
    """Schedule for a run whose policy is "external", from this process."""
    address = endpoint.strip()
    if "://" not in address:
        await_start(Path(address), timeout)
    if "://" not in address and Path(address).is_dir():
        file = Path(address, ENDPOINT)
        if not file.is_file():
            raise InputError(f"{file}: no such file; only a run with an external policy has one")
        address = file.read_text().strip()
    summary = attach(
        policy,
        address,
        parse_overrides(option),
        timeout=timeout,
        keys=keys,
        client=client,
        on_attached=lambda: say(f"Attached {policy} to {address}"),
    )
    for line in closing_lines(summary):
        say(line)
    Outcome(Path(), summary, None).check()
