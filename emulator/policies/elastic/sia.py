"""Sia (Jayaram Subramanya et al., SOSP 2023)."""

from collections.abc import Mapping, Sequence

from pydantic import field_validator

from emulator.config.fields import setting
from emulator.policies import Decision, JobView, Plan, Policy, PolicyOptions, View
from emulator.policies.elastic.packing import Packing
from emulator.policies.elastic.pieces import jobs_in_row_order, tune_batches
from emulator.policies.elastic.sia_values import Configuration, Values, sizes_in
from emulator.policies.elastic.typed_knapsack import Option, choose_options
from emulator.policies.elastic.typed_pools import Holding, TypedPools

_MOST_COST = 3000.0
_CENTS = 100


class SiaOptions(PolicyOptions):
    fairness: float = setting(
        -0.5, "The exponent of a job's value: 1 is the plain sum, lower is fairer", ge=-10, le=10
    )
    waiting_cost: float = setting(
        1.1, "The cost of a job with no GPUs; that of its worst configuration is 1", ge=0, le=1000
    )
    max_job_gpus: int = setting(64, "The most GPUs for one job", ge=1, le=1_000_000)
    up_to_requested_batch: bool = setting(
        True, "Value a job only up to the batch that it asked for, as the original does"
    )
    gap: float = setting(1e-4, "How near the optimum HiGHS must come", ge=0, le=1)
    time_limit: float = setting(
        10.0, "The wall time that HiGHS may take, after which a greedy rule decides", "s", gt=0
    )

    @field_validator("fairness")
    @classmethod
    def _not_zero(cls, fairness: float) -> float:
        if not fairness:
            raise ValueError("should not be 0, at which all configurations are worth the same")
        return fairness


class Sia(Policy):
    """Chooses each job's type of GPU and count together, for the least total cost of goodput."""

    Options = SiaOptions
    kinds = {"elastic"}
    resizes = False
    triggers = {"slot"}
    stateless = True

    def start(self) -> None:
        self._values = Values(self.options.up_to_requested_batch)

    def decide(self, view: View) -> Decision:
        self._values.forget(view.finished)
        plan, settings = view.plan(), self.options
        if not view.now:  # the first decision comes at the end of the first slot
            return plan.decision()
        jobs = _without_misfits(plan, jobs_in_row_order(view))
        pools = TypedPools(plan, jobs)
        types, sizes = list(pools.free), sizes_in(pools, settings.max_job_gpus)
        options = []
        for job in jobs:
            held = pools.held.get(job)
            present = (held.gpu_type, held.gpus) if held else None
            if present and not job.observed["progress"][2]:  # pinned until its delay is over
                options.append([Option(0, types.index(present[0]), present[1])])
            else:
                values, factor = self._values.of(job, sizes, pools), restart_factor(job, view.now)
                options.append(priced(values, present, factor, types, settings))
        budgets = [pools.total(name) for name in types]
        chosen, method = choose_options(options, budgets, settings.gap, settings.time_limit)
        wanted = {job: (types[of], n) for job, (_, of, n) in zip(jobs, chosen, strict=True) if n}
        counts = {
            "evictions": _place(pools, jobs, wanted),
            "solver_calls": method != "exact",
            "solver_fallbacks": method == "fallback",
        }
        tune_batches(plan, [job for job in jobs if "category" not in job.fields])
        decision = plan.decision()
        decision.counters = {name: int(count) for name, count in counts.items() if count} or None
        return decision


def restart_factor(job: JobView, now: float) -> float:
    age, delay = now - job.submitted, job.fields.get("restart_penalty", job.restart_delay)
    return max(age - delay * job.restarts, 0) / (age + delay) if age >= delay > 0 else 1.0


def priced(
    values: Mapping[Configuration, float],
    present: Configuration | None,
    factor: float,
    types: Sequence[str],
    settings: SiaOptions,
) -> list[Option]:
    """A job's options in hundredths, with the one that it has first."""
    power, options = settings.fairness, list[Option]()
    for each, value in values.items():
        value *= factor if present and each != present else 1
        cost = min(value**power, _MOST_COST) if value or power > 0 else _MOST_COST
        option = Option(
            round(cost * (_CENTS if power < 0 else -_CENTS)), types.index(each[0]), each[1]
        )
        options.insert(0 if each == present else len(options), option)
    waiting = Option(round(settings.waiting_cost * _CENTS), 0, 0)
    return [*options, waiting] if present in values else [waiting, *options]


def _without_misfits(plan: Plan, jobs: list[JobView]) -> list[JobView]:
    """Rejects a job that must have its request, if no type has so many GPUs."""
    misfits = [job for job in jobs if job.fields.get("rates") == {} and not job.attained]
    for job in misfits:
        plan.reject(job)
    return [job for job in jobs if job not in misfits]


def _place(pools: TypedPools, jobs: list[JobView], wanted: Mapping[JobView, Configuration]) -> int:
    """Returns how many jobs had to make way for larger ones."""
    holdings, evictions = dict[JobView, Holding](), 0
    for name, pool in pools.free.items():
        sizes = {job: gpus for job, (gpu_type, gpus) in wanted.items() if gpu_type == name}
        kept = {
            job: held.row
            for job, held in pools.held.items()
            if held.gpu_type == name and held.gpus == sizes.get(job)
        }
        packing = Packing(pool, kept)
        packing.place({job: gpus for job, gpus in sizes.items() if job not in kept})
        holdings |= {job: Holding(name, row) for job, row in packing.rows.items()}
        evictions += sum(packing.rows[job] != row for job, row in kept.items())
    pools.give(jobs, holdings)
    return evictions
