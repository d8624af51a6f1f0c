import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.connecting import ClientOption, KeysOption, LiveRunArgument, TimeoutOption
from emulator.runtime.client import connect
from emulator.support.errors import InputError, excerpt


def command(
    run: LiveRunArgument,
    gpus: Annotated[str | None, typer.Option(metavar="N", help="How many GPUs it needs.")] = None,
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long it runs: 90, 10min or 2h.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--id", metavar="NAME", help="Left out, the run chooses one.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="COLUMN=VALUE", help="Any other column of a job."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Submit the jobs in this file instead.")
    ] = None,
    request: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="Repeating a key prints the same ids, and submits nothing."
        ),
    ] = None,
    timeout: TimeoutOption = 30.0,
    keys: KeysOption = None,
    client: ClientOption = "client",
) -> None:
    """Submit a job to an open run, and print its id."""
    given = {"gpus": gpus, "duration": duration, "id": name}
    job = {column: value for column, value in given.items() if value is not None}
    for assignment in columns or ():
        column, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {excerpt(assignment)}: should be COLUMN=VALUE")
        if (column := column.strip().lower()) in job:
            raise InputError(f"--set {excerpt(assignment)}: {column} is given twice")
        job[column] = value
    if bool(job) == (file is not None):
        raise InputError("give one job, as with --gpus 4 --duration 10min, or else --file")
    with (
        connect(run, timeout=timeout, keys=keys, client=client) as connection,
        warnings.catch_warnings(record=True) as notes,
    ):
        if file is None:
            ids = connection.submit_many([job], request=request)
        else:
            ids = connection.submit_file(file, request=request)
    for note in notes:
        print(f"Note: {note.message}", file=sys.stderr)
    print("\n".join(ids))
