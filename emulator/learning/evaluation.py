"""Running a policy with a model, to score it."""

from pathlib import Path

from emulator.config.schema import Params
from emulator.runtime.emulation import Emulation
from emulator.support.data import Data
from emulator.support.errors import RunError


def with_policy(params: Params, policy: str, options: Data) -> Params:
    scheduler = params.scheduler.model_copy(update={"policy": policy, "options": options})
    return params.model_copy(update={"scheduler": scheduler})


def with_model(params: Params, model: Path) -> Params:
    options = {**params.scheduler.options, "model": str(model.resolve())}
    return with_policy(params, params.scheduler.policy, options)


def summary_of(params: Params) -> Data:
    summary = Emulation(params).finish()
    if summary["status"] == "failed":  # its figures would cover only the jobs that got through
        raise RunError(f"the run with seed {params.seed} failed: {summary['reason']}")
    return summary
