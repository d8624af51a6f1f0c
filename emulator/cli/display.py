"""What a run shows while it goes, and when it is over."""

import os
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from emulator.cli.closing import closing_lines
from emulator.cli.printing import say
from emulator.outputs.folder import STATS
from emulator.protocol import Progress
from emulator.runtime.launch import Launch
from emulator.runtime.setup import Setup
from emulator.support.units import duration, plural

if TYPE_CHECKING:
    from rich.progress import Progress as ProgressBar

_PLAIN_LINE_SECONDS = 10.0


def describe(setup: Setup) -> str:
    params, workload = setup.params, setup.workload
    pace = params.clock.pace
    clock = (
        "unpaced" if pace is None else "in real time" if pace == 1 else f"at {pace:g}× real time"
    )
    jobs = plural(workload.count, f"{' and '.join(workload.kinds)} job")
    if params.workload.open:
        jobs = (
            f"{jobs} and any that are submitted"
            if workload.count
            else "the jobs that are submitted"
        )
    return f"{jobs} on {plural(params.cluster.size, 'node')} under {setup.label}, {clock}"


def say_notes(setup: Setup) -> None:
    for note in setup.about()["notes"]:
        say(f"Note: {note}")


class Display:
    """A progress bar on a terminal, and an occasional plain line elsewhere."""

    def __init__(self, launch: Launch, detach: Callable[[], None] | None = None) -> None:
        """`detach` lets go of the terminal, once the run has started."""
        self._launch, self._detach = launch, detach
        self._total = launch.setup.workload.count
        self._bar: ProgressBar | None = None
        self._last_line = time.monotonic()

    def run(self) -> None:
        try:
            outcome = self._launch.run(self._start, self._update)
        finally:
            if self._bar is not None:
                with suppress(OSError):  # the terminal may have closed
                    self._bar.stop()
        for line in closing_lines(outcome.summary):
            say(line)
        for warning in self._launch.setup.workload.warnings:
            say(f"  {warning}")
        say(f"Results: {outcome.folder}")
        if outcome.summary["status"] != "finished":
            say(f"Go on with: emulator resume {shlex.quote(str(outcome.folder))}")
        outcome.check()

    def _start(self, folder: Path) -> None:
        say(f"Running {describe(self._launch.setup)}")
        say_notes(self._launch.setup)
        for remark in self._launch.remarks:
            say(remark)
        say(f"Follow it: tail -f {shlex.quote(str(folder / STATS))}")
        if endpoint := self._launch.endpoint:
            say(f"Waiting for a scheduler: emulator attach fifo --endpoint {endpoint}")
        if self._launch.setup.params.workload.open:
            say(f"Give it work: emulator submit {shlex.quote(str(folder))} --gpus 1 --duration 60")
        if self._detach:
            say(f"It goes on in the background, as process {os.getpid()}")
            self._detach()
        if sys.stdout.isatty():
            from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
            from rich.progress import Progress as ProgressBar

            columns = BarColumn(), MofNCompleteColumn(), TextColumn("jobs  {task.description}")
            self._bar = ProgressBar(*columns, transient=True, auto_refresh=False)
            self._task = self._bar.add_task("", total=self._total)
            self._bar.start()

    def _update(self, progress: Progress) -> None:
        state = (
            f"{duration(progress['time'])} emulated, {progress['running']:,} running,"
            f" {progress['backlog']:,} waiting"
        )
        if self._launch.setup.params.workload.open:
            seen = progress["accounted"] + progress["running"] + progress["backlog"]
            self._total = max(self._total, seen)
        if progress["state"] != "running":
            state += f" ({progress['state']})"
        if self._bar is not None:
            done = progress["accounted"]
            self._bar.update(self._task, completed=done, total=self._total, description=state)
            with suppress(OSError):
                self._bar.refresh()
        elif time.monotonic() - self._last_line >= _PLAIN_LINE_SECONDS:
            self._last_line = time.monotonic()
            say(f"{progress['accounted']:,}/{self._total:,} jobs, {state}")
