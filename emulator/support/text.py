"""Reading a text file however it was saved."""

import codecs
import io
import math
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from emulator.support.errors import InputError
from emulator.support.input_files import declare_input

LONGEST_LINE = 1 << 20
MOST_BYTES = 16 << 30
MOST_EXPANSION = 250
"""How many times its size a packed file may unpack to, once that is over `SMALL_BYTES`."""
SMALL_BYTES = 8 << 20
HEAD_LINES = 200
_CHUNK = 1 << 18

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_PACKINGS = {b"\x1f\x8b": "gz", b"BZh": "bz2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zst"}
"""xopen's formats. Left to itself, it would trust a file's name over its content."""
_ARCHIVES = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"PAR1": "a Parquet file; save it as CSV",
    **dict.fromkeys(_PACKINGS, "compressed; unpack it"),
}


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """Byte by byte, since one file may hold both: Slurm keeps names as each user typed them."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("windows", _as_windows_text)


def read_text(path: Path, most_bytes: int) -> str:
    """The file's text with `\\n` line ends. Refuses a missing, empty, binary or larger file."""
    declare_input(path)
    with _reading(path), path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"{path}: the file is larger than {most_bytes >> 20} MiB")
    _refuse_archive(path, content)
    text = decode(content).removesuffix("\x1a")
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file")
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


def decode(content: bytes) -> str:
    """The text of a user's file, with `\\n` line ends."""
    return _decoder(content).decode(content, final=True)


class TextFile:
    """A text file of any size, perhaps compressed, that is read in pieces as often as needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        declare_input(path)
        with _reading(path):
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                what = "a folder" if path.is_dir() else "a pipe or a device; save it to a file"
                raise InputError(f"{path}: this is {what}")
            with path.open("rb") as file:
                start = file.read(8)
            self._packing = next((f for m, f in _PACKINGS.items() if start.startswith(m)), None)
            if status.st_size > MOST_BYTES:
                raise InputError(f"{path}: the file is larger than {MOST_BYTES >> 30} GiB")
            if self._packing:
                self._check_unpacked_size()
        if not self.start.strip():
            blank = not any(chunk.strip() for chunk in self.chunks())
            raise InputError(f"{path}: the file {'is empty' if blank else 'starts with blanks'}")

    @cached_property
    def start(self) -> str:
        """Enough text to tell the format by."""
        text = ""
        for chunk in self.chunks():
            text += chunk
            if len(text) > LONGEST_LINE or text.count("\n") > HEAD_LINES:
                break
        return text

    @cached_property
    def head(self) -> list[str]:
        return self.start.split("\n", HEAD_LINES)[:HEAD_LINES]

    def chunks(self) -> Iterator[str]:
        """The text in pieces, with `\\n` line ends."""
        with _reading(self.path), self.path.open("rb") as raw, self._unpacked(raw) as file:
            content = file.read(_CHUNK)
            _refuse_archive(self.path, content)
            decoder = _decoder(content)
            while content:
                following = file.read(_CHUNK)
                text = decoder.decode(content, final=not following)
                if "\0" in text:
                    raise InputError(f"{self.path}: this is not a text file")
                yield text if following else text.removesuffix("\x1a")
                content = following

    def lines(self, *, keep_ends: bool = False) -> Iterator[str]:
        return chain.from_iterable(self._batches(keep_ends))

    def _batches(self, keep_ends: bool) -> Iterator[list[str]]:
        rest, count = "", 0
        for chunk in self.chunks():
            lines = (rest + chunk).split("\n")
            # A chunk is shorter than the limit, so only a line that began earlier can pass it.
            if len(lines[0]) > LONGEST_LINE:
                raise InputError(
                    f"{self.path}: line {count + 1}: the line is longer than"
                    f" {LONGEST_LINE:,} characters"
                )
            rest = lines.pop()
            count += len(lines)
            yield [line + "\n" for line in lines] if keep_ends else lines
        if rest:
            yield [rest]

    def _unpacked(self, raw: BinaryIO) -> BinaryIO:
        if not self._packing:
            return raw
        from xopen import xopen

        return xopen(raw, "rb", threads=0, format=self._packing)

    def _check_unpacked_size(self) -> None:
        """Unpacking is far faster than parsing, so a bomb costs little when found this way."""
        size = 0
        with self.path.open("rb") as raw, self._unpacked(raw) as file:
            while size <= min(MOST_BYTES, max(SMALL_BYTES, MOST_EXPANSION * raw.tell())):
                try:
                    content = file.read(_CHUNK)
                except Exception:  # Each decompressor has errors of its own.
                    raise InputError(f"{self.path}: the file is damaged or cut short") from None
                if not content:
                    return
                size += len(content)
        if size > MOST_BYTES:
            raise InputError(f"{self.path}: it unpacks to over {MOST_BYTES >> 30} GiB")
        raise InputError(
            f"{self.path}: it unpacks to over {MOST_EXPANSION} times its size, which is the limit;"
            " if it is a real trace, unpack it first"
        )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None


def _refuse_archive(path: Path, start: bytes) -> None:
    for mark, what in _ARCHIVES.items():
        if start.startswith(mark):
            raise InputError(f"{path}: this is not a text file: it is {what}")
    if start[257:262] == b"ustar" and b"\0" in start[:257]:
        raise InputError(f"{path}: this is not a text file: it is a tar archive; unpack it")


def _decoder(start: bytes) -> io.IncrementalNewlineDecoder:
    encoding, errors = "utf-8-sig", "windows"
    # The library chooses only among the wide encodings, whose first bytes have a zero or a mark.
    # Offered Windows-1252 as well, it takes some short files of valid UTF-8 for that.
    if any(byte in start[:4] for byte in b"\0\xfe"):
        from charset_normalizer import from_bytes

        sample = start[: min(len(start), 4096) // 4 * 4]
        # Rows of numbers look like noise to it, so no share of noise rules an encoding out.
        found = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf).best()
        if found and found.encoding != "utf_8":
            encoding, errors = found.encoding, "replace"
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
