"""What a run shows while it goes, and when it is over."""

import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from emulator.outputs.folder import STATS
from emulator.runtime.launch import Launch
from emulator.runtime.setup import Setup
from emulator.support.data import Data
from emulator.support.units import duration, plural

if TYPE_CHECKING:
    from rich.progress import Progress

_PLAIN_LINE_SECONDS = 10.0


def say(line: str) -> None:
    with suppress(BrokenPipeError):  # a reader that has left must not cost the run
        print(line, flush=True)


def describe(setup: Setup) -> str:
    params, workload = setup.params, setup.workload
    pace = params.clock.pace
    clock = (
        "unpaced" if pace is None else "in real time" if pace == 1 else f"at {pace:g}× real time"
    )
    jobs = plural(workload.count, f"{' and '.join(workload.kinds)} job")
    return f"{jobs} on {plural(params.cluster.size, 'node')} under {setup.label}, {clock}"


def say_notes(setup: Setup) -> None:
    for note in setup.about()["notes"]:
        say(f"Note: {note}")


def closing_lines(summary: Data) -> list[str]:
    if "jobs" not in summary:
        return []
    counts = [f"{summary['completed']:,} of {plural(summary['jobs'], 'job')} completed"]
    counts += [f"{summary[key]:,} {key}" for key in ("unfinished", "rejected") if summary[key]]
    lines = [
        f"{summary['status'].capitalize()} after {summary['runtime']:.1f} s: {', '.join(counts)}"
    ]
    if summary["completed"]:
        for label, name in (("JCT", "jct"), ("wait", "wait")):
            mean, median, tail = (duration(summary[f"{p}_{name}"]) for p in ("avg", "p50", "p95"))
            lines.append(f"  {label:<12} mean {mean}, median {median}, p95 {tail}")
        for kind, own in summary["by_kind"].items() if len(summary["by_kind"]) > 1 else ():
            if own["completed"]:
                mean, median, tail = (duration(own[f"{p}_jct"]) for p in ("avg", "p50", "p95"))
                lines.append(f"  {kind:<12} JCT mean {mean}, median {median}, p95 {tail}")
        for own in summary["by_kind"].values():
            if own.get("avg_slowdown"):
                mean, median, tail = (f"{own[f'{p}_slowdown']:.3f}" for p in ("avg", "p50", "p95"))
                lines.append(f"  {'slowdown':<12} mean {mean}, median {median}, p95 {tail}")
            if own.get("unstable"):
                growth = f"by {own['queue_growth']:.3g} jobs a second"
                lines.append(f"  {'unstable':<12} the queue grows without bound, {growth}")
        lines.append(f"  {'makespan':<12} {duration(summary['makespan'])}")
    if used := [f"{r} {share:.1%}" for r, share in summary["utilisation"].items() if share]:
        lines.append(f"  {'utilisation':<12} {', '.join(used)}")
    if "energy_wh" in summary:
        wh = summary["energy_wh"]
        energy = f"{wh:,.1f} Wh" if wh < 10_000 else f"{wh / 1000:,.1f} kWh"
        lines.append(f"  {'energy':<12} {energy}, peak {summary['peak_watts']:,.0f} W")
    if "money" in summary:
        lines.append(f"  {'money':<12} {summary['money']:,.2f}")
    for own in summary["by_kind"].values():
        if "priced_cost" in own:
            missed = plural(own["missed_deadlines"], "missed deadline")
            lines.append(f"  {'cost':<12} {own['cost']:.3f}, effort {own['effort']:.0f}, {missed}")
    if (history := summary.get("recorded")) and history["jobs"]:
        mean, median, tail = (duration(history[f"{p}_wait"]) for p in ("avg", "p50", "p95"))
        error = duration(history["mean_absolute_error"]["wait"])
        lines.append(f"  {'real wait':<12} mean {mean}, median {median}, p95 {tail}")
        lines.append(f"  {'error':<12} a job's wait is off by {error} on average")
    if stranded := summary.get("fragmentation"):
        lines.append(f"  {'fragmented':<12} {stranded['avg_gpus']:.1f} GPUs on average")
    if summary["oracle"]:
        lines.append("  The policy was an oracle: it read what no real scheduler knows.")
    if summary["refused"]:
        lines.append(f"  Refused {plural(summary['refused'], 'decision')}; run.log says why.")
    return lines


class Display:
    """A progress bar on a terminal, and an occasional plain line elsewhere."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._total = launch.setup.workload.count
        self._bar: Progress | None = None
        self._last_line = time.monotonic()

    def run(self) -> None:
        try:
            outcome = self._launch.run(self._start, self._update)
        finally:
            if self._bar is not None:
                self._bar.stop()
        for line in closing_lines(outcome.summary):
            say(line)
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
        if sys.stdout.isatty():
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

            columns = BarColumn(), MofNCompleteColumn(), TextColumn("jobs  {task.description}")
            self._bar = Progress(*columns, transient=True, auto_refresh=False)
            self._task = self._bar.add_task("", total=self._total)
            self._bar.start()

    def _update(self, progress: Data) -> None:
        state = (
            f"{duration(progress['time'])} emulated, {progress['running']:,} running,"
            f" {progress['backlog']:,} waiting"
        )
        if progress["state"] != "running":
            state += f" ({progress['state']})"
        if self._bar is not None:
            self._bar.update(self._task, completed=progress["accounted"], description=state)
            self._bar.refresh()
        elif time.monotonic() - self._last_line >= _PLAIN_LINE_SECONDS:
            self._last_line = time.monotonic()
            say(f"{progress['accounted']:,}/{self._total:,} jobs, {state}")
