"""The `[models]` table."""

from typing import Annotated

from pydantic import Field

from emulator.config.fields import Section, setting


class ModelParams(Section):
    """How fast a rigid job with a `model` advances on each type of GPU."""

    rates: dict[str, dict[str, Annotated[float, Field(ge=0, le=1e6)]]] = setting(
        {}, "By model and type, with 0 where it cannot run: { bert = { A100 = 3, T4 = 1 } }", "×"
    )
    catalogue: bool = setting(
        False, "Whether other models take Gavel's throughputs: built in, or `workload.profiles`"
    )
