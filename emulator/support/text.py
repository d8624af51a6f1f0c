"""Reading a text file however it was saved."""

import codecs
from pathlib import Path

from emulator.support.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, most_bytes: int) -> str:
    """The file's text with `\\n` line ends. Refuses a missing, empty, binary or larger file."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    if len(content) > most_bytes:
        raise InputError(f"{path}: the file is larger than {most_bytes >> 20} MiB")
    text = _decode(content).replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


def encoding_of(start: bytes) -> str:
    """The encoding that a file's first bytes show; UTF-8 when they show none."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and (start[0] == start[2] == 0) != (start[1] == start[3] == 0):
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8"


def _decode(content: bytes) -> str:
    try:
        return content.decode(encoding_of(content[:4]))
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")  # what Excel on Windows writes
