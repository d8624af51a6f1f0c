"""A run's outputs as tables."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from emulator.config.loading import Overrides, ParamsSource
from emulator.outputs.folder import ALLOCATIONS, JOBS, STATS
from emulator.runtime.launch import Launch
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """The summary, and pandas tables that are read when first used."""

    def __init__(self, folder: Path, summary: Data) -> None:
        self.folder = folder.resolve()
        self.summary = summary

    def __repr__(self) -> str:
        return f"<Result of {self.folder}: {self.summary['status']}>"

    @cached_property
    def jobs(self) -> "pd.DataFrame":
        return self._csv(JOBS, ("id", "tenant", "reason"))

    @cached_property
    def allocations(self) -> "pd.DataFrame":
        return self._csv(ALLOCATIONS, ("job", "placement"))

    @cached_property
    def stats(self) -> "pd.DataFrame":
        """`exp-stats.txt`, a row a timeslot."""
        import pandas as pd

        with (self.folder / STATS).open(encoding="utf-8") as lines:
            return pd.DataFrame([json.loads(line) for line in lines])

    def _csv(self, name: str, text_columns: tuple[str, ...]) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_csv(self.folder / name, converters=dict.fromkeys(text_columns, str))


def run(
    params: ParamsSource, overrides: Overrides = None, *, out: str | Path | None = None
) -> Result:
    """Run to the end, into `out` or a new folder under `logs/`.

    Raises `InputError` before anything is written. `RunError` and `KeyboardInterrupt` come once
    the outputs so far are.
    """
    setup = Setup.of(load_params(params, overrides))
    outcome = Launch(setup, None if out is None else Path(out)).run()
    outcome.check()
    return Result(outcome.folder, outcome.summary)
