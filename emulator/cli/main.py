"""The `emulator` program: runs a command, and turns errors and signals into exit statuses.

It imports next to nothing before it has taken over the signals, so that Ctrl-C gives no traceback.
"""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from emulator.support.signals import stop_signals
from emulator.support.starting import announce_start, announce_started

if TYPE_CHECKING:
    import typer

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def build_app(wanted: str | None = None) -> "typer.Typer":
    """Imports only the `wanted` command, if there is one of that name."""
    from emulator.cli import app

    return app.build_app(wanted)


class _Interruption:
    """Ends the program at once while it has nothing to clean up, and later by an exception."""

    def __init__(self) -> None:
        self.starting, self.came = True, False
        for number in stop_signals():  # this includes SIGINT, which a shell's `&` leaves ignored
            signal.signal(number, self._receive)

    def _receive(self, number: int, frame: object) -> None:
        if self.starting:
            os._exit(INTERRUPTED)
        self.came = True
        raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    interruption = _Interruption()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] in (["run"], ["resume"]):
        announce_start()
    # Imports leave little garbage, and at exit none is worth finding: a sixth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from emulator.cli.printing import discard_output

    app = build_app(arguments[0] if arguments else None)
    try:
        interruption.starting = False
        try:
            app(arguments, prog_name="emulator")
        finally:
            announce_started()
            sys.stdout.flush()
    except BrokenPipeError:
        discard_output()
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        # A library that is interrupted as it loads may raise an error of its own instead.
        sys.exit(INTERRUPTED if interruption.came else _report(error))
    sys.exit(0)


def _report(error: Exception) -> int:
    """Say what went wrong, and return the exit status."""
    import traceback

    from emulator.support.errors import InputError, RunError

    if not isinstance(error, InputError | RunError):
        raise error
    if isinstance(error, RunError) and error.__cause__ is not None:
        traceback.print_exception(error.__cause__)  # a defect, whose report needs the traceback
    else:
        print(f"error: {error}", file=sys.stderr)
    return BAD_INPUT if isinstance(error, InputError) else FAILED
