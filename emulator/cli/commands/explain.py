import json
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.printing import say


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job's id.")],
    whole: Annotated[bool, typer.Option("--all", help="Do not shorten the timeline.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print exact figures as JSON.")] = False,
) -> None:
    """Tell one job's story: when it ran, why it waited, and who held what it needed."""
    from emulator.analysis.explain.diagnosis import Diagnosis
    from emulator.analysis.explain.render import as_data, as_text
    from emulator.analysis.results import load_run

    diagnosis = Diagnosis(load_run(run), job)
    say(json.dumps(as_data(diagnosis), indent=2) if as_json else as_text(diagnosis, whole=whole))
