"""Sparing the engine the nodes of a placement, where they can have no effect.

With measured speeds and free rescaling, a job's progress depends on its counts alone. The plan is
still made node by node, but the engine runs the cluster as one large node. That is much less to
book, and a job that keeps its size does not move.
"""

from dataclasses import replace
from types import SimpleNamespace
from typing import cast

from emulator.cluster.ledger import Ledger
from emulator.cluster.nodes import RESOURCES
from emulator.config.schema import Params
from emulator.jobs.ps.catalogue import models_of
from emulator.jobs.ps.params import PsParams
from emulator.policies import Decision, View
from emulator.policies.ps.slot_plan import SlotPlan
from emulator.protocol import Allocate
from emulator.runtime.setup import Setup

_HARMLESS_TABLES = {*Params.model_fields, "ps", "train"}
_HARMLESS_FIELDS = {"id", "kind", "submit", "model", "epochs", "mode"}


def can_pool(setup: Setup) -> bool:
    """Only when nothing is set beyond what is known to leave the results as they are."""
    params, table = setup.params, setup.params.section(PsParams)
    cluster = params.cluster.model_dump(exclude_defaults=True)
    return (
        table.speed != "analytic"
        and not table.noise
        and params.resolved().keys() <= _HARMLESS_TABLES
        and setup.workload.fields <= _HARMLESS_FIELDS
        and cluster.keys() <= {"nodes", *RESOURCES}
        and all(
            model.ps.get(resource, 0) + model.worker.get(resource, 0) <= capacity
            for model in models_of(params).values()
            for resource, capacity in cluster.items()
        )
    )


def pooled(setup: Setup) -> Setup:
    cluster = setup.params.cluster
    totals = {r: each * cluster.size for r in RESOURCES if (each := getattr(cluster, r))}
    one_node = cluster.model_copy(update={"nodes": 1, **totals})
    return replace(setup, params=setup.params.model_copy(update={"cluster": one_node}))


def on_nodes(view: View, ledger: Ledger) -> View:
    """What a `SlotPlan` reads of a view: these jobs, with the real cluster's nodes."""
    return cast(View, SimpleNamespace(jobs=view.jobs, ledger=ledger))


def pooled_decision(plan: SlotPlan) -> Decision:
    allocate: Allocate = {}
    for job, workers, ps in zip(plan.jobs, plan.workers, plan.ps, strict=True):
        placement = ((0, "worker", workers),) * bool(workers) + ((0, "ps", ps),) * bool(ps)
        if placement != job.placement:
            allocate[job.id] = {"placement": placement}
    return Decision(allocate)
