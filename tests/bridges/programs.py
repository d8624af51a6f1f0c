"""Finding the real schedulers, writing scripted ones, and seeing that none is left running."""

import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest


def installed(name):
    """Skips the test if the program is missing, or fails it with CI=true."""
    if path := shutil.which(name):
        return path
    reason = f"{name} is not on PATH; .ci/schedulers installs it"
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def script(name, source):
    """A Python program in the test's own folder."""
    path = Path(name).resolve()
    path.write_text(f'#!/bin/sh\n"exec" "{sys.executable}" "$0" "$@"\n{source}')
    path.chmod(0o755)
    return str(path)


def alive(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]
