"""A run whose policy or jobs are Python objects, which its folder must still account for."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import tomli_w

from emulator.config.loading import Overrides, ParamsSource, parse_overrides
from emulator.config.schema import FROM_PYTHON
from emulator.outputs.files import write_atomically
from emulator.outputs.folder import PARAMS
from emulator.policies import Policy
from emulator.policies.registry import given_class, name_of
from emulator.runtime.launch import Launch, Start
from emulator.runtime.setup import Setup, load_params
from emulator.support.errors import InputError
from emulator.support.signals import StopSignals

if TYPE_CHECKING:
    import pandas as pd

WORKLOAD = "workload.csv"


def launch_of(
    source: ParamsSource,
    overrides: Overrides,
    out: str | Path | None,
    policy: str | Policy | type[Policy] | None,
    jobs: "pd.DataFrame | None",
) -> Launch:
    changes, folder = parse_overrides(overrides), None if out is None else Path(out)
    if isinstance(policy, str):
        changes["scheduler.policy"], policy = policy, None
    params = load_params(source, changes)
    if policy is not None and not params.scheduler.policy.startswith(FROM_PYTHON):
        # The stored params must not name another policy, or resuming would go on under that.
        name = FROM_PYTHON + name_of(given_class(policy), params.registry)
        params = load_params(source, changes | {"scheduler.policy": name})
    setup = Setup.of(params, jobs, policy)
    if jobs is None:
        return Launch(setup, folder)
    from emulator.traces.frames import frame_csv

    return _KeepingJobs(setup, folder, frame_csv(jobs))


class _KeepingJobs(Launch):
    """Writes the jobs to the run folder and names them as its trace, for resuming and replay."""

    def __init__(self, setup: Setup, out: Path | None, jobs: bytes) -> None:
        if out is not None and (out / WORKLOAD).exists():
            raise InputError(f"{out}: the output folder already holds {WORKLOAD}; choose another")
        super().__init__(setup, out)
        self._jobs = jobs

    def _open(self, stack: ExitStack, signals: StopSignals) -> Start:
        start = super()._open(stack, signals)
        folder, tables = start.folder.path, self.setup.resolved_params(self.policy)
        tables["workload"].pop("traces", None)
        tables["workload"]["trace"] = WORKLOAD
        write_atomically(folder / WORKLOAD, self._jobs)
        write_atomically(folder / PARAMS, tomli_w.dumps(tables).encode())
        return start
