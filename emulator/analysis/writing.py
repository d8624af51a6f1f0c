"""Writing what a command made, without harming a file that is the user's own."""

import os
from pathlib import Path

from emulator.outputs.files import write_atomically
from emulator.support.errors import InputError

MAKER = "cluster-emulator report"
"""Reports and figures carry these words, by which a later call knows that it may replace them."""


def check_writable(path: Path) -> None:
    """A file that exists is refused, unless this program made it."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name a file")
        if os.path.lexists(path) and not (path.is_file() and MAKER.encode() in path.read_bytes()):
            raise InputError(f"{path}: the file exists already; choose another")
        holder = next(folder for folder in path.absolute().parents if folder.exists())
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    if not holder.is_dir() or not os.access(holder, os.W_OK):
        raise InputError(f"{path}: cannot be written: {holder} is not a folder open to writing")


def write(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content.encode(errors="replace") if isinstance(content, str) else content
        write_atomically(path, data)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
