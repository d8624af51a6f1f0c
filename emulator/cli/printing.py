"""Printing to a pipe or a terminal that may have gone."""

import os
import sys


def say(line: str) -> None:
    """Print a line. A reader that has left must not cost a run."""
    try:
        print(line, flush=True)
    except OSError:
        discard_output()


def discard_output() -> None:
    """Without this, Python reports the unwritten output as an error when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
