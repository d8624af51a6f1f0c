"""The `[inference]` table."""

import math
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from emulator.config.fields import Section, setting
from emulator.support.errors import excerpt, suggest

COLD_STARTS = {
    "bert": 8.0,
    "cifar10": 6.0,
    "deepspeech2": 4.0,
    "imagenet": 6.0,
    "ncf": 4.0,
    "yolov3": 6.0,
}
"""Seconds to load a model, as in DeepBoot (Chen et al., TPDS 2023)."""

_LONGEST = 1e9


def unknown_model(model: str, known: Iterable[str]) -> str:
    return (
        f"unknown model {excerpt(model)}; {suggest(model, known)}"
        " (inference.cold_start adds models)"
    )


class InferenceParams(Section):
    """Inference requests, their pods, and what training may borrow from them."""

    lending: Literal["gpu", "node", "none"] = setting(
        "gpu", "What training may borrow of the inference nodes: single GPUs, whole nodes, nothing"
    )
    node_share: float = setting(
        0.5, "The share of the nodes, rounded up, that are inference nodes: the last", ge=0, le=1
    )
    confined: bool = setting(
        False, 'Keep requests to the inference nodes under "gpu" lending too, as under the others'
    )
    placement: Literal["ranked", "random", "scheduler"] = setting(
        "ranked",
        "Where a request that misses the cache starts: where it harms training least (ATS-I), on"
        " a random GPU that no pod needs, or where the scheduler puts it",
    )
    cache: bool = setting(True, "Keep a pod after its request, for the next of the same service")
    protect_time: float = setting(
        30.0, "How long an idle pod with no hits keeps its GPU", "s", ge=0, le=_LONGEST
    )
    protect_step: float = setting(15.0, "What each hit adds to that", "s", ge=0, le=_LONGEST)
    protect_limit: float = setting(120.0, "The most that it grows to", "s", ge=0, le=_LONGEST)
    protect_scale: float = setting(1.0, "A factor on all three", "×", ge=0, le=1e6)
    cold_start: dict[str, Annotated[float, Field(ge=0, le=_LONGEST)]] = setting(
        {}, "Load times by model, which add to the six built in or replace them", "s"
    )
    latency_target: float = setting(
        10.0, "The summary gives the share of requests that took no longer", "s", gt=0
    )

    @property
    def confines_requests(self) -> bool:
        return self.confined or self.lending != "gpu"

    @property
    def cold_starts(self) -> dict[str, float]:
        return COLD_STARTS | self.cold_start

    def first_inference_node(self, nodes: int) -> int:
        return nodes - math.ceil(round(nodes * self.node_share, 9))

    def protection(self, hits: int) -> float:
        """From the end of a request until its pod sleeps.

        The protection time is in whole seconds, and the pod sleeps once it is older than that.
        """
        grown = min(self.protect_time + self.protect_step * hits, self.protect_limit)
        return math.floor(round(self.protect_scale * grown, 9)) + 1.0
