"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

ParamsArgument = Annotated[
    str,
    typer.Argument(
        metavar="PARAMS", help="A params file, or the name of a shipped one, like demo."
    ),
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, like logs/latest.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key. VALUE is TOML, or a string."),
]
OutOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The run folder; by default under logs/."),
]
PluginOption = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="A plug-in file that registers policies."),
]
DetachOption = Annotated[
    bool, typer.Option("--detach", help="Return once the run has started, and let it go on.")
]
