"""An outside scheduler's process, which never outlives ours."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

from emulator.support.errors import PolicyError

Answer = TypeVar("Answer")

_KEEPER = 'read line; rm -rf -- "$0"; kill -s KILL 0'
"""Waits for the end of a pipe that only we hold, then ends its own process group.

The pipe closes however we end, `kill -9` included. Linux's parent-death signal would follow the
thread that started the scheduler, would spare the scheduler's children, and macOS lacks it.
"""
_POLL_SECONDS = 0.1
_LAST_LINES = 15
_LONGEST_LINE = 500


class Child:
    """A program with a private scratch folder, in a process group that Ctrl-C does not reach."""

    def __init__(self, name: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self.folder = Path(tempfile.mkdtemp(prefix="emulator-"))
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._last_lines: deque[bytes] = deque(maxlen=_LAST_LINES)
        self._process: subprocess.Popen[bytes] | None = None
        self._closing = threading.Lock()

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        try:
            self._process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=self._keeper.pid,
            )
        except OSError as error:
            raise PolicyError(f"{command[0]} cannot be started: {error.strerror}") from None
        self._reader = threading.Thread(target=self._read, args=[self._process.stdout], daemon=True)
        self._reader.start()

    def wait_for(self, poll: Callable[[float], Answer | None], what: str) -> Answer:
        """Call `poll` with the seconds that it may block, until it gives something."""
        assert self._process is not None
        # Polls are counted in place of the clock's time, so that Ctrl-Z causes no timeout.
        for _ in range(max(1, round(self._timeout / _POLL_SECONDS))):
            status = self._process.poll()
            if (answer := poll(_POLL_SECONDS)) is not None:
                return answer
            if status is not None:
                how = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
                raise self.failure(f"{how} before {what}")
        limit = f"{self._timeout:g} s (scheduler.options.timeout)"
        raise self.failure(f"was silent for {limit} before {what}")

    def wait_for_exit(self, seconds: float) -> int | None:
        """Its status, or None if it is still running after so long."""
        assert self._process is not None
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def failure(self, cause: str) -> PolicyError:
        """End the program, and word what it did wrong, with the last that it printed."""
        self.close()
        lines = [line.decode(errors="replace").rstrip() for line in list(self._last_lines)]
        shown = "".join(f"\n  {line}" for line in lines)
        return PolicyError(f"{self._name} {cause}" + (f"; its last lines:{shown}" if lines else ""))

    def close(self) -> None:
        """Any thread may call this, any number of times."""
        with self._closing:
            if self._keeper.returncode is not None:
                return
            # macOS refuses to signal a group of which only zombies are left.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._keeper.pid, signal.SIGKILL)
            self._keeper.communicate()
            if self._process is not None:
                self._process.kill()
                self._process.wait()
                self._reader.join(1)
            shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self, output: IO[bytes]) -> None:
        with output:
            while line := output.readline(_LONGEST_LINE):
                if line.strip():
                    self._last_lines.append(line)
