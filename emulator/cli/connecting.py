"""The arguments of the commands that talk to a run."""

from pathlib import Path
from typing import Annotated

import typer

LiveRunArgument = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A run folder, like logs/latest, or its commands.endpoint."),
]
TimeoutOption = Annotated[
    float, typer.Option(min=0, max=1e6, help="Seconds to wait for the run to answer.")
]
KeysOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="CURVE keys, as `emulator keys` makes.")
]
ClientOption = Annotated[str, typer.Option(metavar="NAME", help="Whose key to use.")]
