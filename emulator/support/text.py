"""Reading a text file however it was saved."""

import codecs
import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path

from emulator.support.errors import InputError

LONGEST_LINE = 1 << 20
MOST_BYTES = 16 << 30
MOST_EXPANSION = 250
"""How many times its size a gzip file may unpack to, once that is over `SMALL_BYTES`."""
SMALL_BYTES = 8 << 20
HEAD_LINES = 200
_CHUNK = 1 << 18

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_GZIP = b"\x1f\x8b"
_ARCHIVES = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"BZh9": "packed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it, or use gzip",
    b"PAR1": "a Parquet file; save it as CSV",
    _GZIP: "packed with gzip; unpack it",
}


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are no UTF-8 are most likely what Excel on Windows writes."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("windows", _as_windows_text)


def read_text(path: Path, most_bytes: int) -> str:
    """The file's text with `\\n` line ends. Refuses a missing, empty, binary or larger file."""
    with _reading(path), path.open("rb") as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"{path}: the file is larger than {most_bytes >> 20} MiB")
    _refuse_archive(path, content)
    text = _decoder(content).decode(content, final=True).removesuffix("\x1a")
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


class TextFile:
    """A text file of any size, perhaps gzipped, that is read in pieces as often as needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _reading(path):
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                what = "a folder" if path.is_dir() else "a pipe or a device; save it to a file"
                raise InputError(f"{path}: this is {what}")
            with path.open("rb") as file:
                self._packed = file.read(2) == _GZIP
            if status.st_size > MOST_BYTES:
                raise InputError(f"{path}: the file is larger than {MOST_BYTES >> 30} GiB")
            if self._packed:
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
        with _reading(self.path), (gzip.open if self._packed else open)(self.path, "rb") as file:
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

    def _check_unpacked_size(self) -> None:
        """Unpacking is far faster than parsing, so a bomb costs little when found this way."""
        size = 0
        with self.path.open("rb") as packed, gzip.open(packed) as file:
            while content := file.read(_CHUNK):
                size += len(content)
                if size > MOST_BYTES:
                    raise InputError(f"{self.path}: it unpacks to over {MOST_BYTES >> 30} GiB")
                if size > max(SMALL_BYTES, MOST_EXPANSION * packed.tell()):
                    raise InputError(
                        f"{self.path}: it unpacks to over {MOST_EXPANSION} times its size, which"
                        " is the limit; if it is a real trace, unpack it first"
                    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path}: the gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None


def _refuse_archive(path: Path, start: bytes) -> None:
    for mark, what in _ARCHIVES.items():
        if start.startswith(mark):
            raise InputError(f"{path}: this is not a text file: it is {what}")
    if start[257:262] == b"ustar" and b"\0" in start[:257]:
        raise InputError(f"{path}: this is not a text file: it is a tar archive; unpack it")


def _decoder(start: bytes) -> io.IncrementalNewlineDecoder:
    encoding = encoding_of(start[:4])
    errors = "windows" if encoding.startswith("utf-8") else "replace"
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
