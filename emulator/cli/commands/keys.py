from pathlib import Path
from typing import Annotated

import typer

from emulator.hub.keys import CLIENT, make_keys


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the keys go.")],
    client: Annotated[str, typer.Option(metavar="NAME", help="The client's name.")] = CLIENT,
) -> None:
    """Make CURVE keys, to encrypt the link to a scheduler and say who may attach."""
    for path in make_keys(folder, client):
        print(f"Wrote {path}")
    print(f"Run with --set scheduler.keys={folder}")
    print(f"Copy server.key and {client}.key_secret to the scheduler, and attach with --keys")
