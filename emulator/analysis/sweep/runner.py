"""A process that does runs on request, so that a run that crashes takes nothing else with it.

Requests and replies are lines of JSON. The process ends as soon as its parent does.
"""

import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from emulator.support.data import Data
from emulator.support.errors import InputError, RunError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Runner:
    def __init__(self, folder: Path | None = None, scratch: Path | None = None) -> None:
        """It works in `folder`, and removes `scratch` if this process is killed."""
        self._folder, self._scratch = folder, scratch
        self._process: subprocess.Popen[str] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def run(self, tables: Data, out: Path) -> str:
        """Returns why the run failed, or an empty string."""
        with self._lock:
            if self._closed:
                return "the sweep was stopped"
            process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):
            print(json.dumps([tables, str(out.absolute())]), file=process.stdin, flush=True)
            return str(json.loads(process.stdout.readline()))
        self._stop()
        return f"the run's process died with status {process.returncode}"

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._stop()

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process is not None:
                with suppress(OSError), process:
                    process.kill()

    def _start(self) -> "subprocess.Popen[str]":
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._scratch or "")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=self._folder,
            env=_ONE_THREAD | dict(os.environ) | {"PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )


def _run(tables: Data, out: str) -> str:
    from emulator.analysis.results import run

    try:
        run(tables, out=out)
    except (InputError, RunError) as error:
        first, *others = str(error).removeprefix("params: ").splitlines()
        return " ".join([first, *others[-1:]])  # of a traceback, only the exception
    except Exception as error:
        return traceback.format_exception_only(error)[-1].strip()
    return ""


def _serve(scratch: str) -> None:
    # A policy may print or read: that must not touch requests and replies.
    source, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in source:
            requests.put(line)
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        error = _run(*json.loads(requests.get()))
        sys.stdout.flush()
        print(json.dumps(error), file=replies, flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
