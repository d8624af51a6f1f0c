import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emulator.cli.options import ParamsArgument, SetOption
from emulator.cli.printing import say
from emulator.runtime.setup import load_params
from emulator.support.data import Data
from emulator.support.units import plural

if TYPE_CHECKING:
    from emulator.learning.trainer import Trainer

_PLAIN_LINE_SECONDS = 10.0


def command(
    params: ParamsArgument,
    out: Annotated[
        Path,
        typer.Option("--out", metavar="DIR", help="A new folder, or that of a training to resume."),
    ],
    overrides: SetOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the inputs and list the learner's options.")
    ] = False,
) -> None:
    """Train the model of a learned policy."""
    from emulator.learning.registry import require_extra

    loaded = load_params(params, overrides)
    require_extra()
    from emulator.learning.folder import CHECKPOINT, MODEL
    from emulator.learning.trainer import Trainer

    trainer = Trainer(loaded, out)
    policy = trainer.params.scheduler.policy
    plan = ", ".join(f"{plural(s.rounds, 'round')} of {s.name}" for s in trainer.stages)
    if dry_run:
        from emulator.cli.reference import key_lines

        say(f"Would train {policy}: {plan}\n\n[train.options]  # with their defaults")
        say("\n".join(key_lines(trainer.learner.Options)))
        return
    say(f"Training {policy}: {plan}")
    if trainer.resumed:
        say(f"Resuming after {plural(trainer.rounds_done, 'round')}")
    for note in trainer.notes:
        say(f"Note: {note}")
    try:
        with _progress(trainer) as show:
            result = trainer.run(show)
    except KeyboardInterrupt:
        say(f"Interrupted. The same command resumes from {out / CHECKPOINT}")
        raise
    for stage, best in result["chosen"].items():
        score = f"{best['metric']} {best['validation']:.6g}"
        say(f"  {stage}: chose round {best['round']}, with validation {score}")
    for name, value in result["test"].items():
        if isinstance(value, float):
            say(f"  test {name} {value:.6g}")
    say(f"Results: {out}")
    model = shlex.quote(f"scheduler.options.model={out / MODEL}")
    say(f"Use it: --set scheduler.policy={policy} --set {model}")


@contextmanager
def _progress(trainer: "Trainer") -> Iterator[Callable[[Data], None]]:
    """A progress bar on a terminal, and an occasional plain line elsewhere."""
    from rich import progress

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}"),
    )
    bar = progress.Progress(*columns, transient=True, disable=not sys.stdout.isatty())
    task = bar.add_task("", total=trainer.rounds, completed=trainer.rounds_done)
    last_line = time.monotonic()

    def show(row: Data) -> None:
        nonlocal last_line
        state = row["stage"]
        if best := trainer.position.chosen.get(row["stage"]):
            state += f", best validation {best['metric']} {best['validation']:.6g}"
        bar.update(task, completed=trainer.rounds_done, description=state)
        if bar.disable and time.monotonic() - last_line >= _PLAIN_LINE_SECONDS:
            last_line = time.monotonic()
            say(f"{trainer.rounds_done:,}/{trainer.rounds:,} rounds, {state}")

    with bar:
        yield show
