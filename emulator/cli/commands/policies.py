import inspect
from typing import Annotated

import typer

from emulator.cli.reference import key_lines
from emulator.policies import Policy
from emulator.policies.registry import built_in, installed, policy_class
from emulator.support.errors import InputError, RunError

command = typer.Typer(rich_markup_mode=None)


@command.callback(invoke_without_command=True)
def policies(context: typer.Context) -> None:
    """List the policies."""
    if context.invoked_subcommand is not None:
        return
    rows = [("NAME", "JOBS", "WHAT IT DOES")]
    for name in {**built_in(), **installed()}:
        try:
            policy = policy_class(name, name)
            rows.append((name, ", ".join(sorted(policy.kinds or ["any"])), _headline(policy)))
        except (InputError, RunError) as error:
            rows.append((name, "", f"Cannot be loaded: {str(error).splitlines()[-1]}"))
    name_width, kinds_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    for name, kinds, headline in rows:
        print(f"{name:<{name_width}}  {kinds:<{kinds_width}}  {headline}")


@command.command()
def show(name: Annotated[str, typer.Argument(metavar="POLICY")]) -> None:
    """Describe one policy, with its options."""
    policy = policy_class(name, "policies show")
    print(f"{name}: {_headline(policy)}")
    print(f"Asked on: {', '.join(sorted(policy.triggers))}")
    if policy.Options.model_fields:
        print("\n[scheduler.options]", *key_lines(policy.Options), sep="\n")


def _headline(policy: type[Policy]) -> str:
    first_line = inspect.cleandoc(policy.__doc__ or "").partition("\n")[0]
    return f"{first_line} (oracle)" if policy.oracle else first_line
