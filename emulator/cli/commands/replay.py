import json
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.options import RunArgument, SetOption
from emulator.outputs.journal import MESSAGES, read_entries
from emulator.runtime.replay import replay
from emulator.support.errors import InputError, RunError


def command(
    run: RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the repeated run in this folder.")
    ] = None,
    messages: Annotated[
        bool, typer.Option("--messages", help="Print the messages that hub.record saved instead.")
    ] = False,
    width: Annotated[int, typer.Option(min=0, help="Cut payloads short here; 0 for never.")] = 200,
    moved: SetOption = None,
) -> None:
    """Repeat a run from its journal of decisions, and name the first difference."""
    if messages:
        _print_messages(run / MESSAGES, width)
        return
    verdict = replay(run, out, moved)
    if verdict.difference:
        raise RunError(f"the replay of {run} differs: {verdict.difference}")
    print(f"The replay of {run} is identical, up to {verdict.until:.12g} s")


def _print_messages(path: Path, width: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file; run with --set hub.record=true to make it")
    for (t, src, dest, kind, payload), _ in read_entries(path):
        text = "" if payload is None else json.dumps(payload, default=_frame)
        if 0 < width < len(text):
            text = text[:width] + "..."
        print(f"{t:14.3f}  {src:>10} -> {dest:<10}  {kind:<10} {text}".rstrip())


def _frame(content: bytes) -> object:
    from emulator.hub.codec import decode

    try:
        return decode(content)
    except (ValueError, TypeError):
        return content[:32].hex()
