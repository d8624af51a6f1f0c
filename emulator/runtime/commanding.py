"""The commands as methods, which a connection and a stepped run share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from warnings import warn

from emulator.hub.requests import CANCEL, CLOSE, MOST_BYTES, NODE, QUEUE, SUBMIT, ActiveJob, Reply
from emulator.support.data import Data
from emulator.support.errors import InputError


class Commanding(ABC):
    """A command that is refused raises `InputError`, and changes nothing."""

    @abstractmethod
    def _ask(self, kind: str, payload: Data) -> Reply:
        """The run's reply, which may be a refusal."""

    def _command(self, kind: str, payload: Data, request: str | None = None) -> Reply:
        reply = self._ask(kind, payload if request is None else {**payload, "request": request})
        if "code" in reply:
            raise InputError(reply["message"])
        return reply

    def submit(self, *, request: str | None = None, **columns: object) -> str:
        """Submit a job, as in `submit(gpus=4, duration="10min")`, and return its id.

        It takes the columns of the project's CSV. Repeating a `request`, which is any name for the
        submission, returns the same id and submits nothing.
        """
        return self.submit_many([columns], request=request)[0]

    def submit_many(
        self, jobs: Iterable[Mapping[str, object]], *, request: str | None = None
    ) -> list[str]:
        """Submit all of these jobs or none, and return their ids."""
        rows = [{column: _plain(value) for column, value in job.items()} for job in jobs]
        return list(self._command(SUBMIT, {"jobs": rows}, request)["ids"]) if rows else []

    def submit_file(self, path: str | os.PathLike[str], *, request: str | None = None) -> list[str]:
        """The same for the jobs in a CSV file. A column that is ignored gives a warning."""
        from emulator.support.text import TextFile

        text = ""
        for chunk in TextFile(Path(path)).chunks():
            if len(text := text + chunk) > MOST_BYTES:
                raise InputError(f"{path}: a submission is at most {MOST_BYTES >> 20} MiB")
        reply = self._command(SUBMIT, {"csv": text, "name": os.fspath(path)}, request)
        for note in reply.get("notes", ()):
            warn(note, stacklevel=2)
        return list(reply["ids"])

    def cancel(self, *ids: str) -> None:
        """End all of these jobs as `cancelled`, or none."""
        self._command(CANCEL, {"ids": list(ids)})

    def queue(self) -> list[ActiveJob]:
        """The jobs that have not ended: each a dict with `id`, `state`, `reason` and more."""
        return self._command(QUEUE, {})["jobs"]

    def node(self, action: str, node: str | int) -> None:
        """`"drain"`, `"fail"` or `"repair"` the node with this name or number."""
        self._command(NODE, {"action": action, "node": _plain(node)})

    def close(self) -> None:
        """Take no more jobs. The run ends once those that were submitted have."""
        self._command(CLOSE, {})


def _plain(value: object) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value  # numpy
    return None if value != value else value  # pandas has NaN for an empty cell
