"""Checkpoint files: a line of JSON with `format` and `sha256`, then the state as msgpack."""

import json
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from emulator.outputs.files import write_atomically
from emulator.protocol import Checkpoint
from emulator.support.data import pack, unpack
from emulator.support.errors import InputError

FOLDER = "checkpoints"
FORMAT = 1
_SUFFIX = ".checkpoint"


def checkpoint_files(run: Path) -> list[Path]:
    """Newest first."""
    found = [path for path in (run / FOLDER).glob(f"*{_SUFFIX}") if path.stem.isdecimal()]
    return sorted(found, key=lambda path: int(path.stem), reverse=True)


def write_checkpoint(run: Path, state: Checkpoint, keep: int) -> None:
    earlier = checkpoint_files(run)
    number = int(earlier[0].stem) + 1 if earlier else 1
    body = pack(state)
    header = json.dumps({"format": FORMAT, "sha256": sha256(body).hexdigest()})
    (run / FOLDER).mkdir(exist_ok=True)
    path = run / FOLDER / f"{number:06d}{_SUFFIX}"
    write_atomically(path, header.encode() + b"\n" + body, durable=True)
    for old in earlier[keep - 1 :]:
        old.unlink(missing_ok=True)


def read_checkpoints(run: Path) -> Iterator[tuple[Path, Checkpoint | None]]:
    """Each checkpoint with its state, newest first. The state of a damaged one is None."""
    for path in checkpoint_files(run):
        try:
            first_line, _, body = path.read_bytes().partition(b"\n")
            header = json.loads(first_line)
            version, intact = (
                int(header["format"]),
                header.get("sha256") == sha256(body).hexdigest(),
            )
        except (OSError, ValueError, TypeError, KeyError):
            version, intact = FORMAT, False
        if version > FORMAT:
            raise InputError(
                f"{path}: format {version} is newer than this program reads ({FORMAT})"
            )
        yield path, unpack(body) if intact else None
