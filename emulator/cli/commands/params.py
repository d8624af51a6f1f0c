from typing import Annotated

import typer

from emulator.cli.reference import as_markdown, as_text


def command(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown tables.")] = False,
) -> None:
    """Print every params key with its unit and default."""
    print(as_markdown() if markdown else as_text())
