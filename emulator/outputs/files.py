"""Files that a reader never finds half written."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO


class AppendFile:
    """Collects text, and adds it to the file whole or not at all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: IO[bytes] = path.open("ab", buffering=0)
        self.size = self._file.tell()
        self._pending: list[bytes] = []
        self._diverted: tuple[IO[bytes], int] | None = None

    def write(self, text: str) -> None:
        self._pending.append(text.encode(errors="replace"))

    def write_bytes(self, content: bytes) -> None:
        self._pending.append(content)

    def flush(self) -> None:
        if not self._pending:
            return
        content, self._pending = b"".join(self._pending), []
        try:
            written = 0
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError:
            self._file.truncate(self.size)
            raise
        self.size += len(content)

    def sync(self) -> None:
        self.flush()
        os.fsync(self._file.fileno())

    def cut(self, size: int) -> None:
        self.size = self._file.truncate(size)

    def divert(self, keep: int) -> None:
        """Write to a draft, which `commit` puts in place of all but the first `keep` bytes."""
        self._diverted = self._file, keep
        self._file = tempfile.TemporaryFile(dir=self.path.parent, buffering=0)  # noqa: SIM115
        self.size = 0

    def commit(self) -> None:
        if self._diverted is None:
            return
        self.flush()
        draft, (self._file, keep), self._diverted = self._file, self._diverted, None
        with draft, self.path.open("ab") as buffered:
            self.cut(keep)
            draft.seek(0)
            shutil.copyfileobj(draft, buffered)
        self.size = self.path.stat().st_size

    def close(self) -> None:
        self._file.close()
        if self._diverted is not None:
            self._diverted[0].close()


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """With `durable`, the content is on the disk before it takes the name."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
