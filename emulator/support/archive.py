"""Arrays and JSON in one file: a zip that `numpy.load` opens too, and that never holds a pickle."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt
from emulator.support.input_files import declare_input

Array = NDArray[Any]

_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)
_UNIX = 3


def archive_bytes(what: str, version: int, header: Data, arrays: Mapping[str, Array]) -> bytes:
    """The same content gives the same bytes: nothing is dated, or left to a compressor."""
    text = json.dumps({"format": version, **header}, indent=1, allow_nan=False)
    members = {f"{what}.json": text.encode()}
    for name, array in arrays.items():
        content = io.BytesIO()
        np.lib.format.write_array(content, np.asarray(array, order="C"), (1, 0), False)
        members[f"{name}.npy"] = content.getvalue()
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w") as archive:
        for name, member in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = _UNIX
            archive.writestr(entry, member)
    return whole.getvalue()


def read_archive(
    path: Path, what: str, version: int, most_bytes: int
) -> tuple[Data, dict[str, Array]]:
    """The header and the arrays. `what` is the sort of file expected, such as "model"."""
    header: Data = {}
    declare_input(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > most_bytes:
                raise InputError(f"{path}: the {what} is larger than {most_bytes >> 20} MiB")
            if f"{what}.json" not in archive.namelist():
                raise InputError(f"{path}: this is not a {what} file: it has no {what}.json")
            header = _header(archive.read(f"{what}.json"))
            if header.get("format") != version:
                raise InputError(
                    f"{path}: the {what} has format {excerpt(header.get('format'))}, and this"
                    f" version reads format {version}{made_for_clause(header)}"
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            return header, {name[:-4]: _array(name, archive.read(name)) for name in names}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    except _UNREADABLE as error:
        cause = str(error) if header else "it is no whole archive of arrays and JSON"
        raise InputError(
            f"{path}: the {what} is damaged: {cause}{made_for_clause(header)}"
        ) from None


def described(purpose: Data) -> str:
    return ", ".join(f"{excerpt(key)[1:-1]} = {excerpt(value)}" for key, value in purpose.items())


def made_for_clause(header: Data) -> str:
    purpose = header.get("made_for")
    return f"; it was made for {described(purpose)}" if isinstance(purpose, dict) else ""


def _header(content: bytes) -> Data:
    header = json.loads(content)
    if not isinstance(header, dict):
        raise ValueError("its header is no JSON object")
    return header


def _array(name: str, content: bytes) -> Array:
    """Unlike numpy's reader, this allocates no more than the file holds."""
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError(f"{excerpt(name)} is not in version 1.0 of the npy format")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise ValueError(f"{excerpt(name)} holds something other than numbers")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"{excerpt(name)} is not as long as its shape says")
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if by_column else "C").copy()
