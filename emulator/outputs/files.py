"""Files that a reader never finds half written."""

import os
from pathlib import Path


class AppendFile:
    """Collects text, and adds it to the file whole or not at all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("ab", buffering=0)
        self.size = self._file.tell()
        self._pending: list[bytes] = []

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

    def close(self) -> None:
        self._file.close()


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
