"""The commands of the `emulator` program."""

from importlib import import_module
from typing import Annotated

import typer

from emulator.version import VERSION

COMMANDS = (
    "run",
    "resume",
    "replay",
    "submit",
    "cancel",
    "queue",
    "node",
    "close",
    "pace",
    "watch",
    "attach",
    "policies",
    "keys",
    "report",
    "explain",
    "compare",
    "sweep",
    "trace",
    "slurm",
    "train",
    "params",
)
"""Each is a module of `emulator.cli.commands`."""


def _show_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """An emulator of a compute cluster, for people who write and choose schedulers."""


def build_app(wanted: str | None = None) -> typer.Typer:
    """Imports only the `wanted` command, if there is one of that name."""
    app = typer.Typer(
        callback=_program,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        command = import_module(f"emulator.cli.commands.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app
