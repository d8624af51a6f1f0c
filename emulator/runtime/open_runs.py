"""Preparing a run for jobs that it does not know of yet."""

from dataclasses import replace
from itertools import islice

from emulator.cluster.nodes import build_nodes
from emulator.config.schema import Params
from emulator.engine.workload import FRACTIONS, Workload
from emulator.engine.world import World
from emulator.policies import Policy
from emulator.support.errors import InputError
from emulator.traces.params import TraceParams
from emulator.traces.submissions import columns_of


def opened(
    params: Params, workload: Workload, policy: type[Policy] | None = None
) -> tuple[Params, Workload]:
    """A workload that announces all that a submitted job may have, and params that name its kinds.

    A run has its kinds and services from the start, since they fix the columns of its outputs.
    """
    kinds = params.workload.kinds
    if kinds is None:
        kinds = _usual_kinds(params, workload, policy)
        named = params.workload.model_copy(update={"kinds": kinds})
        params = params.model_copy(update={"workload": named})
    for kind in kinds:
        if kind not in params.registry.kinds:
            raise params.error("workload.kinds", params.registry.kinds.unknown(kind))
    if not (kinds := sorted({*kinds, *workload.kinds})):
        raise params.error("workload.kinds", "should name a kind of job")
    kept = {"kept"} if params.section(TraceParams).keep else set()
    return params, replace(
        workload,
        # Jobs that only keep the cluster loaded would never end.
        jobs=lambda: islice(workload.jobs(), workload.count),
        kinds=tuple(kinds),
        fields=workload.fields | columns_of(params, kinds) | {FRACTIONS, *kept},
    )


def _usual_kinds(params: Params, workload: Workload, policy: type[Policy] | None) -> list[str]:
    """The workload's own, and those that the policy is made for, if the cluster suits them."""
    registered, tables = params.registry.kinds, params.resolved()
    wanted = [name for name in (policy and policy.kinds) or () if name in registered]
    usual = {name for name in wanted if registered[name].scheduled(params)}
    usual = {*workload.kinds, *(name for name in usual if _suits(params, name))} or {"rigid"}
    # A kind that places its own jobs needs no policy, and its table says that it is wanted.
    usual |= {
        name for name in registered if name in tables and not registered[name].scheduled(params)
    }
    return sorted(usual)


def _suits(params: Params, kind: str) -> bool:
    try:
        World(params, build_nodes(params.cluster), 0, [params.registry.kinds[kind]])
    except InputError:
        return False
    return True
