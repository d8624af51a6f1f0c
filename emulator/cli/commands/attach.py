from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.closing import closing_lines
from emulator.cli.connecting import ClientOption, KeysOption, TimeoutOption
from emulator.cli.options import PluginOption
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
    timeout: TimeoutOption = 30.0,
    keys: KeysOption = None,
    client: ClientOption = "client",
    plugins: PluginOption = None,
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
        plugins=plugins or (),
        on_attached=lambda: say(f"Attached {policy} to {address}"),
    )
    for line in closing_lines(summary):
        say(line)
    Outcome(Path(), summary, None).check()
