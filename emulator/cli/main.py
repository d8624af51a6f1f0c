"""The `emulator` program: finds the command, and turns errors into exit statuses."""

import atexit
import gc
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from emulator.support.errors import InputError, RunError
from emulator.version import VERSION

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
COMMANDS = (
    "run",
    "resume",
    "replay",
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


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell's `&` leaves SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    # Imports leave little garbage, and at exit none is worth finding: a sixth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="emulator")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except RunError as error:
        if error.__cause__ is not None:  # a defect, whose report needs the traceback
            traceback.print_exception(error.__cause__)
        else:
            print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    sys.exit(0)
