"""The two files through which a live run and its user talk: its status, and the pace wanted."""

import json
import time
from contextlib import suppress
from pathlib import Path

from emulator.config.schema import checked_speed
from emulator.outputs.files import write_atomically
from emulator.protocol import PaceRequest, Progress
from emulator.support.data import Data

STATUS, CONTROL = "status.json", "control.json"
_STATUS_SECONDS = 0.5


def read_status(folder: Path) -> Data:
    return _read(folder / STATUS)


def request_pace(folder: Path, change: PaceRequest) -> None:
    """The run takes it up within a tenth of a second."""
    write_atomically(folder / CONTROL, json.dumps({**_read(folder / CONTROL), **change}).encode())


class ControlFiles:
    """The run's side. Trouble with these files never stops a run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: Data = {}
        self._written_at = 0.0
        self._shown: tuple[object, ...] = ()
        (folder / CONTROL).unlink(missing_ok=True)

    def wanted_pace(self) -> PaceRequest | None:
        """The request, if it is new and valid."""
        request = _read(self._folder / CONTROL)
        if request == self._taken:
            return None
        self._taken = request
        pace: PaceRequest = {"paused": request.get("paused") is True}
        with suppress(ValueError):
            pace["speed"] = checked_speed(request.get("speed"))
        return pace

    def show(self, status: Progress) -> None:
        now, headline = time.time(), (status["state"], status["speed"], status["scheduler"])
        if headline != self._shown or abs(now - self._written_at) >= _STATUS_SECONDS:
            self._written_at, self._shown = now, headline
            with suppress(OSError):
                content = json.dumps({**status, "wall_time": now}) + "\n"
                write_atomically(self._folder / STATUS, content.encode())


def _read(path: Path) -> Data:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
