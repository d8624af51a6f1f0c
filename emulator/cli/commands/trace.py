import inspect
import io
import json
import os
import sys
from collections.abc import Callable
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from emulator.cli.options import ParamsArgument, SetOption
from emulator.config.loading import parse_overrides, read_params
from emulator.config.schema import Params
from emulator.runtime.inputs import open_inputs
from emulator.support.errors import InputError
from emulator.support.units import plural
from emulator.traces.params import TraceParams

if TYPE_CHECKING:
    from emulator.traces.writing import Jobs

command = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="Inspect, convert or generate a trace."
)

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A trace of any format.")]
OutArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[OUT]", help="The new file; left out, standard output."),
]
OutOption = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="OUT", help="The same as the argument OUT.")
]

_FLAGS: dict[str, tuple[Any, str]] = {
    "columns": (str, "FIELD=COLUMN,..."),
    "header": (str, "NAME,..."),
    "time_unit": (str, "UNIT"),
    "duration_unit": (str, "UNIT"),
    "date_order": (str, "dmy|mdy|ymd"),
    "time_zone": (str, "ZONE"),
    "attempts": (str, "sum|last"),
    "tasks": (str, "FILE"),
    "tenant": (str, "user|partition|queue"),
    "ignore": (str, "FIELD,..."),
    "keep": (str, "COLUMN,..."),
    "start": (str, "TIME"),
    "end": (str, "TIME"),
    "where": (list[str], "CONDITION"),
    "window": (str, "LENGTH"),
    "first": (int, "N"),
    "load": (float, "FACTOR"),
}
"""Each key of `[trace]` is a flag too: its type, and what the help calls its value."""


def _with_trace_flags(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--params`, `--set` and the flags, which reach it as its `params`."""

    @wraps(function)
    def wrapped(base: str | None, overrides: list[str] | None, **given: Any) -> None:
        flags = {f"trace.{key}": given.pop(key) for key in _FLAGS}
        changes = parse_overrides(overrides) | {k: v for k, v in flags.items() if v is not None}
        function(params=read_params(base or {}, changes), **given)

    options: dict[str, Any] = {
        key: Annotated[
            kind | None,
            typer.Option(metavar=metavar, help=TraceParams.model_fields[key].description),
        ]
        for key, (kind, metavar) in _FLAGS.items()
    }
    params_help = "Params to take [trace] and the profiles from."
    options["base"] = Annotated[
        str | None, typer.Option("--params", metavar="PARAMS", help=params_help)
    ]
    options["overrides"] = SetOption
    own = [p for p in inspect.signature(function).parameters.values() if p.name != "params"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]
    wrapped.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in own + added}
    return wrapped


@command.command("inspect")
@_with_trace_flags
def inspect_trace(
    params: Params,
    file: FileArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what a trace or a node list holds, and which rows are dropped."""
    from emulator.analysis.trace_inspection import node_report, trace_report
    from emulator.cli.trace_report import report_lines
    from emulator.runtime.node_lists import read_node_list
    from emulator.traces.recognition import UnknownFormat
    from emulator.traces.trace import open_trace

    try:
        trace = open_trace(file, params)
        report = trace_report(trace)
    except UnknownFormat:
        if (nodes := read_node_list(file)) is None:
            raise
        trace, report = None, node_report(nodes)
    print(json.dumps(report, indent=2) if as_json else "\n".join(report_lines(report)))
    if trace:
        trace.check()


@command.command()
@_with_trace_flags
def convert(
    params: Params,
    file: FileArgument,
    target: OutArgument = None,
    out: OutOption = None,
    anonymise: Annotated[
        bool,
        typer.Option(
            "--anonymise", "--anonymize", help="Number the jobs, tenants, users and partitions."
        ),
    ] = False,
) -> None:
    """Write a trace as the project's CSV."""
    from emulator.traces.trace import open_trace
    from emulator.traces.writing import anonymised

    path = _unused(target, out)
    trace = open_trace(file, params)
    trace.check()
    jobs = anonymised(trace.jobs) if anonymise else trace.jobs
    _write(jobs, len(trace.log.entries), path, trace.notes(), params)


@command.command()
def generate(
    params: ParamsArgument,
    target: OutArgument = None,
    out: OutOption = None,
    overrides: SetOption = None,
) -> None:
    """Write the workload of a params file as the project's CSV."""
    path = _unused(target, out)
    checked, workload = open_inputs(read_params(params, overrides))
    count = workload.count
    _write(lambda: islice(workload.jobs(), count), count, path, workload.notes, checked)


def _unused(target: Path | None, out: Path | None) -> Path | None:
    if target and out:
        raise InputError(f"{target}: give either OUT or --out, not both")
    path = target or out
    if path and os.path.lexists(path):
        raise InputError(f"{path}: the file exists; choose another name")
    return None if str(path) == "-" else path


def _write(jobs: "Jobs", count: int, path: Path | None, notes: list[str], params: Params) -> None:
    from emulator.traces.writing import write_csv, write_csv_file

    if path is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    left_out = write_csv_file(jobs, path, params) if path else write_csv(jobs, sys.stdout, params)
    if left_out:
        notes = [*notes, f"the project's CSV has no column for {', '.join(left_out)}"]
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    if path:
        print(f"Wrote {plural(count, 'job')} to {path}")
