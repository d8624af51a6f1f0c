import json
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from emulator.cli.printing import say

command = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="Export or inspect a Slurm site."
)


@command.command()
def script(
    anonymise: Annotated[
        bool,
        typer.Option(
            "--anonymise",
            "--anonymize",
            help="Number users, accounts and job names, and strip command lines to their flags.",
        ),
    ] = False,
    since: Annotated[
        str, typer.Option(metavar="DATE", help="From when to export jobs, such as 2025-01-31.")
    ] = "now-30days",
) -> None:
    """Print a shell script that exports a site: sh SCRIPT [--anonymise] [--since DATE] [FOLDER]."""
    text = (files("emulator.slurm") / "export.sh").read_text("utf-8")
    chosen = f"anonymise={'yes' if anonymise else 'no'}\nsince={shlex.quote(since)}\n"
    print(text.replace("anonymise=no\nsince=now-30days\n", chosen, 1), end="")


@command.command()
def inspect(
    site: Annotated[
        Path, typer.Argument(metavar="FILE_OR_DIR", help="A slurm.conf, or a site's folder.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how a site is read, what is assumed, and which of its settings are not modelled."""
    from emulator.analysis.site_inspection import site_lines, site_report
    from emulator.slurm.site_folder import read_site

    read = read_site(site)
    say(json.dumps(site_report(read), indent=2) if as_json else "\n".join(site_lines(read)))
