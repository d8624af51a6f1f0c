"""Redundancy by a rule: so many more tasks, for all jobs or for the small ones."""

import math
from typing import Annotated, Any, ClassVar, Self

from pydantic import PlainValidator, model_validator

from emulator.config.fields import key_error, setting
from emulator.jobs.redundant.job import PRIMARY
from emulator.policies import JobView, Plan, PolicyOptions, View
from emulator.policies.redundant.base import MapperOptions, QueuePolicy, number_or_auto
from emulator.support.data import Data

_FIRST_TUNING = 64
_MOST_SAMPLED = 16_384


class RedundancyOptions(MapperOptions):
    extra: int | None = setting(None, "Launch k + this many tasks", ge=0, le=1_000_000)
    factor: float | None = setting(
        None, "Launch k × this many, rounded down; 2 if only `threshold` is set", ge=1, le=1e6
    )
    threshold: Annotated[Any, PlainValidator(number_or_auto)] = setting(
        None, 'Only for jobs of a size below this; "auto" tunes it during the run', "core-seconds"
    )

    @model_validator(mode="after")
    def _one_expansion(self) -> Self:
        if self.extra is not None and self.factor is not None:
            raise key_error("factor", "give either this or extra, not both")
        return self


class Redundancy(QueuePolicy):
    """Launch k + `extra` or k × `factor` tasks, for the jobs below `threshold`; by default k."""

    Options: ClassVar[type[PolicyOptions]] = RedundancyOptions

    def start(self) -> None:
        options = self.options
        self._extra: int = options.extra or 0
        doubles = options.threshold is not None and options.extra is None
        self._factor: float = options.factor or (2.0 if doubles else 1.0)
        self._tuned = options.threshold == "auto"
        self.threshold: float = 0.0 if self._tuned else options.threshold
        if options.threshold is None:
            self.threshold = math.inf
        self._sample: list[tuple[int, float, float, float]] = []
        """The k, cores, base duration and size of each job that the next tuning rests on."""
        self._sampled_since = 0.0
        self._sample_size = _FIRST_TUNING

    def expansion(self, needed: int) -> int:
        return int(needed * self._factor + 1e-9) + self._extra

    def prepare(self, view: View) -> None:
        if not self._tuned:
            return
        for job in view.arrived:
            role, fields = job.shape.roles[PRIMARY], job.fields
            if not self._sample:
                self._sampled_since = job.submitted
            self._sample.append((role.requested, role.cpu, fields["base_duration"], fields["size"]))
        if len(self._sample) >= self._sample_size and view.now > self._sampled_since:
            self._tune(view)

    def launch(self, view: View, plan: Plan, job: JobView) -> bool:
        tasks = job.shape.roles[PRIMARY].requested
        if job.fields["size"] < self.threshold:
            tasks = self.expansion(tasks)
        return self.launch_all(plan, job, tasks)

    def _tune(self, view: View) -> None:
        """Choose the threshold for the jobs seen so far, each time that their number doubles."""
        from emulator.jobs.redundant.tuning import JobMix, Slowdowns

        if self._sample_size == _FIRST_TUNING:
            self.warn_if_slowdowns_unknown(view)
        count, nodes = len(self._sample), [node for node in view.nodes if node.up]
        rate = (count - 1) / (view.now - self._sampled_since)
        # A small sample may understate the load, and too much redundancy costs far more than too
        # little, so the rate is raised by about one standard error of the load.
        self.threshold = JobMix(self._sample).best_threshold(
            Slowdowns(self.slowdown_distribution(view)),
            lambda needed: max(needed, min(self.expansion(needed), len(nodes))),
            rate * (1 + 1.5 / math.sqrt(count)),
            sum(node.capacity.get("cpu", 1e9) * node.speed for node in nodes) or 1e-9,
        )
        shown = self.threshold if self.threshold < math.inf else "unlimited"
        self.log("threshold tuned", threshold=shown, jobs=count, rate=rate)
        if count >= _MOST_SAMPLED:
            self._sample = []
        self._sample_size = min(2 * count, _MOST_SAMPLED)

    def snapshot(self) -> Data:
        if not self._tuned:
            return {}
        sample = [self._sample, self._sampled_since, self._sample_size]
        return {"threshold": self.threshold, "sample": sample}

    def restore(self, state: Data) -> None:
        if state and self._tuned:
            self.threshold = state["threshold"]
            self._sample, self._sampled_since, self._sample_size = state["sample"]
