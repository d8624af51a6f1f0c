import inspect
import shlex
import textwrap
from typing import Annotated

import typer

from emulator.cli.options import PluginOption
from emulator.cli.reference import key_lines
from emulator.config.loading import parse_overrides
from emulator.plugins import registry_with
from emulator.policies import Policy
from emulator.policies.registry import policy_class
from emulator.support.errors import InputError, RunError

command = typer.Typer(rich_markup_mode=None)


@command.callback(invoke_without_command=True)
def policies(context: typer.Context, plugins: PluginOption = None) -> None:
    """List the policies."""
    if context.invoked_subcommand is not None:
        if plugins:
            raise InputError(f"policies: --plugin goes after {context.invoked_subcommand}")
        return
    registry = registry_with(plugins or (), "policies")
    rows = [("NAME", "JOBS", "WHAT IT DOES")]
    for name in registry.policies:
        try:
            policy = policy_class(name, name, registry)
            rows.append((name, ", ".join(sorted(policy.kinds or ["any"])), _headline(policy)))
        except (InputError, RunError) as error:
            rows.append((name, "", f"Cannot be loaded: {str(error).splitlines()[-1]}"))
    name_width, kinds_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    for name, kinds, headline in rows:
        print(f"{name:<{name_width}}  {kinds:<{kinds_width}}  {headline}")


@command.command()
def show(
    name: Annotated[str, typer.Argument(metavar="POLICY")], plugins: PluginOption = None
) -> None:
    """Describe one policy, with its options."""
    policy = policy_class(name, "policies show", registry_with(plugins or (), "policies show"))
    print(f"{name}: {_headline(policy)}")
    print(f"Asked on: {', '.join(sorted(policy.triggers))}")
    if policy.Options.model_fields:
        print("\n[scheduler.options]", *key_lines(policy.Options), sep="\n")


@command.command()
def check(
    name: Annotated[str | None, typer.Argument(metavar="[POLICY]")] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Listen here for the scheduler to check.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--command", help="Starts the scheduler; {endpoint} stands for the address."),
    ] = None,
    params: Annotated[
        str | None, typer.Option(help="Take the cluster and the sort of jobs from these params.")
    ] = None,
    option: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="One of the policy's options.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, help="Seconds to wait for a hello or a decision.")
    ] = 60.0,
    plugins: PluginOption = None,
) -> None:
    """Check that a policy, or a scheduler in any language, copes with hard cases."""
    from emulator.runtime.conformance.check import FAIL, check_endpoint, check_policy

    if (name is None) == (endpoint is None and start is None):
        raise InputError("policies check: give either a POLICY, or --endpoint or --command")
    options = parse_overrides(option)
    if name is not None:
        findings = check_policy(name, params, options, timeout, plugins or ())
    else:
        findings = check_endpoint(
            endpoint or "tcp://127.0.0.1:*",
            _words(start) if start else None,
            params,
            options,
            timeout,
            lambda address: print(f"Listening at {address}", flush=True),
        )
    failed = []
    for finding in findings:
        print(f"{finding.verdict}  {finding.scenario}", flush=True)
        if finding.detail:
            print(textwrap.indent(finding.detail, " " * 6), flush=True)
        if finding.verdict == FAIL:
            failed.append(finding.scenario)
    if failed:
        raise RunError(f"the scheduler failed: {', '.join(failed)}")


def _words(command_line: str) -> list[str]:
    try:
        return shlex.split(command_line)
    except ValueError as error:
        raise InputError(f"--command: {str(error).lower()}") from None


def _headline(policy: type[Policy]) -> str:
    first_line = inspect.cleandoc(policy.__doc__ or "").partition("\n")[0]
    return f"{first_line} (oracle)" if policy.oracle else first_line
