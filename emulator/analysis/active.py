"""Rows for the jobs of a run that have not ended, which only the run itself can give."""

from collections.abc import Callable
from pathlib import Path
from warnings import warn

import pandas as pd

from emulator.outputs.addresses import COMMAND_ENDPOINT
from emulator.runtime.client import connect
from emulator.support.errors import InputError, RunError

_PATIENCE_SECONDS = 5.0


def with_active_jobs(folder: Path, read_ended: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """An active job has its state as its `status`, and why it waits as its `reason`."""
    active = []
    # An unpaced run listens only after its first second.
    if (folder / COMMAND_ENDPOINT).exists():
        try:
            with connect(folder, timeout=_PATIENCE_SECONDS) as run:
                active = run.queue()
        except (InputError, RunError) as error:
            if (folder / COMMAND_ENDPOINT).exists():
                warn(f"only the jobs that have ended are shown: {error}", stacklevel=4)
    # Read this second, so that a job which ends meanwhile is in one table or in both.
    ended = read_ended()
    known = set(ended["id"])
    rows = [{**job, "status": job["state"]} for job in active if job["id"] not in known]
    if not rows:
        return ended
    table = pd.DataFrame(rows).astype({"started": float}).reindex(columns=ended.columns)
    return table if ended.empty else pd.concat([ended, table], ignore_index=True)
