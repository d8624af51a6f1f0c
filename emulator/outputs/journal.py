"""The journal of a run's decisions and commands, and the optional record of its messages.

Each file is a msgpack map with its `format`, then one msgpack array an entry. A journal entry is
`[t, round, allocate]`, with a map of any other fields as a fourth item, or `[t, 0, hello]`.
Format 2 adds `[t, -1, commands, batch, answered]`. A journal has it from its first command on.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgpack

from emulator.engine.records import (
    COMMAND,
    HELLO,
    CommandRecord,
    DecisionRecord,
    HelloRecord,
    JournalRecord,
)
from emulator.support.data import pack
from emulator.support.errors import InputError

JOURNAL, MESSAGES = "journal.bin", "messages.bin"
FORMAT = 2
HEADER, HEADER_WITH_COMMANDS = pack({"format": 1}), pack({"format": FORMAT})

_LARGEST_ENTRY = 1 << 31


def packed_entries(records: Sequence[JournalRecord]) -> bytes:
    """One call packs them all; the enclosing array's own header is then cut off."""
    entries = [record[:-1] if record[-1] is None else record for record in records]
    return pack(entries)[1 if len(entries) < 16 else 3 if len(entries) < 1 << 16 else 5 :]


def read_journal(path: Path, start: int = 0) -> Iterator[tuple[JournalRecord, int]]:
    """`read_entries` for a journal."""
    for entry, end in read_entries(path, start):
        if entry[1] == COMMAND:
            yield CommandRecord(*entry[:5]), end
        else:
            yield HelloRecord(*entry[:3]) if entry[1] == HELLO else DecisionRecord(*entry[:4]), end


def mark_as_having_commands(path: Path) -> None:
    """The two headers are of one length, so the new one takes the old one's place."""
    with path.open("r+b") as file:
        file.write(HEADER_WITH_COMMANDS)


def read_entries(path: Path, start: int = 0) -> Iterator[tuple[list[Any], int]]:
    """Each entry from byte `start` on, with the offset of its end. A torn tail is left out."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    with file:
        header = next(_objects(file), None)
        if header is None:
            return
        version = header[0].get("format") if isinstance(header[0], dict) else None
        if not isinstance(version, int):
            raise InputError(f"{path}: the file is damaged")
        if version > FORMAT:
            raise InputError(
                f"{path}: format {version} is newer than this program reads ({FORMAT})"
            )
        start = file.seek(max(start, header[1]))
        for entry, length in _objects(file):
            if (
                not isinstance(entry, list)
                or len(entry) < 3
                or not isinstance(entry[0], int | float)
            ):
                return
            yield entry, start + length


def _objects(file: BinaryIO) -> Iterator[tuple[Any, int]]:
    unpacker = msgpack.Unpacker(file, strict_map_key=False, max_buffer_size=_LARGEST_ENTRY - 1)
    try:
        for value in unpacker:
            yield value, unpacker.tell()
    except (ValueError, TypeError, msgpack.UnpackException):
        return
