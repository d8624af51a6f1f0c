"""The inference kind: a request takes an idle pod of its service, or starts a new one."""

from functools import cached_property
from typing import Any

from emulator.cluster.nodes import Node
from emulator.cluster.shape import Placement, Shape, role
from emulator.config.schema import Params
from emulator.engine.invariants import require
from emulator.engine.job import Job
from emulator.engine.kind import Kind
from emulator.engine.lifecycle import COMPLETED, HELD
from emulator.engine.world import World
from emulator.jobs.inference.backlog import Backlog, Request
from emulator.jobs.inference.fields import RequestSpec
from emulator.jobs.inference.figures import Figures
from emulator.jobs.inference.lending import INFERENCE, Lending
from emulator.jobs.inference.params import InferenceParams
from emulator.jobs.inference.placing import Placing
from emulator.jobs.inference.pods import PROTECT, Pods
from emulator.protocol import Fields
from emulator.support.data import Data
from emulator.support.saved import Converted, Nested, Saved


class Inference(Kind[Request]):
    """Its spec is a `RequestSpec`. A request needs one GPU.

    The scheduler sees no request, unless it is to place those that miss the cache.
    """

    name = INFERENCE
    columns = ("service", "pod", "hit")
    saved = Saved(
        pods=Nested("pods"),
        may_hit=Converted("_may_hit", dict.fromkeys, list),
        by_hand="_placing _figures",
        rebuilt="_settings _backlog _unrevealed _lending _shape",
    )

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._settings = world.params.section(InferenceParams)
        self._check_that_requests_can_be_served()
        self._backlog = Backlog()
        self._figures = Figures(self._settings.latency_target)
        self._may_hit: dict[str, None] = {}
        """The services that have got a request or an idle pod since the last instant."""
        self._unrevealed: list[Request] | None = None
        """The requests to show a scheduler that places them. None stands for all that wait."""

    @classmethod
    def scheduled(cls, params: Params) -> bool:
        return params.section(InferenceParams).placement == "scheduler"

    @property
    def _left_to_scheduler(self) -> bool:
        return (
            self._settings.placement == "scheduler" or self.name in self.world.subscription.places
        )

    # The lending service is built after this kind, so what needs it is built on first use.

    @cached_property
    def _lending(self) -> Lending:
        lending = self.world.services[Lending.name]
        assert isinstance(lending, Lending)
        return lending

    @cached_property
    def pods(self) -> Pods:
        return Pods(self._lending)

    @cached_property
    def _placing(self) -> Placing:
        return Placing(self._lending, self.pods)

    @cached_property
    def _shape(self) -> Shape:
        return self.world.shape({"worker": role({"gpu": 1}, 1, 1, 1)})

    # A request's life.

    def create(self, spec: RequestSpec) -> Request:
        request = Request(spec, self, self._shape, spec["duration"])
        self.world.hold_back(request, self, "it waits for a pod, or for a GPU to start one on")
        return request

    def declare(self, job: Request) -> Fields:
        return {"service": job.spec["service"]}

    def truth(self, job: Request) -> Fields:
        return {"duration": job.work}

    def restart_delay(self, job: Request) -> float:
        return float(job.spec["cold_start"])

    def job_submitted(self, job: Job) -> None:
        if isinstance(job, Request):
            self._backlog.append(job)
            self._began_waiting(job)

    def after_instant(self) -> None:
        """Hits come first, then cold starts in submission order."""
        if self._may_hit:
            self._serve_from_cache()
        if self._left_to_scheduler:
            self._reveal_misses()
            return
        self._unrevealed = None
        if self._backlog.requests:
            self._start_cold()

    def moved(self, job: Request, previous: Placement) -> float:
        pods = self.pods
        if previous:  # a fault or the scheduler has ended its pod, and it begins again
            pods.remove(pods.by_request[job.id])
            job.done = 0.0
        if not job.placement:
            self._backlog.put_back([job])
            self._began_waiting(job)
            return 0.0
        self._backlog.remove(job)
        if job.id not in pods.by_request:  # the scheduler has placed it
            pods.start(job.id, job.spec["service"], job.placement[0][0])
        if pods.by_request[job.id].requests > 1:
            return 0.0
        self._figures.cold_start()
        return self.restart_delay(job)

    def checkpoint(self, job: Request) -> float:
        return 0.0

    def stopping(self, job: Request) -> None:
        """Its pod ends with it."""
        self._backlog.remove(job)
        if pod := self.pods.by_request.get(job.id):
            self.pods.remove(pod)

    def reached(self, job: Request) -> None:
        world, pods = self.world, self.pods
        pod = pods.by_request[job.id]
        pod.gpu_seconds += world.now - (job.placed_at or 0.0)
        world.end(job, COMPLETED)
        if self._settings.cache and self._lending.admits_requests(pod.node):
            pods.protect(pod)
            until = world.now + self._settings.protection(pod.hits)
            world.call_at(until, self, [pod.id, pod.requests])
            self._may_hit[pod.service] = None
        else:
            pods.remove(pod)

    def timer(self, data: Any) -> None:
        """A pod's protection is over, unless the pod has had another request since."""
        pod = self.pods.by_id.get(data[0])
        if pod is not None and pod.state == PROTECT and pod.requests == data[1]:
            self.pods.sleep(pod)
            self.residents_changed([pod.node])

    def expecting(self) -> bool:
        return self.pods.protected > 0

    # What happens around the pods.

    def job_moving(self, job: Job) -> None:
        if job.placement:
            self._placing.changed([node for node, _, _ in job.placement])

    def residents_changed(self, nodes: list[int]) -> None:
        self._placing.changed(nodes)
        for node in nodes:
            self._placing.evict_displaced(node)

    def node_changed(self, node: Node) -> None:
        self._placing.changed([node.id])
        if not node.up:
            for pod in self.pods.idle_on(node.id):
                self.pods.remove(pod)

    # Outputs.

    def job_ended(self, job: Job, status: str) -> Fields | None:
        counts = status == COMPLETED and job.order < self.world.reported
        if not isinstance(job, Request):
            if counts:
                self._figures.trained(job.since - job.submitted)
            return None
        pod = self.pods.by_request.get(job.id)
        if pod is None:
            return {"service": job.spec["service"]}
        if counts:
            self._figures.served(job.since - job.submitted, pod.requests > 1)
        return {"service": pod.service, "pod": pod.id, "hit": int(pod.requests > 1)}

    def close_slot(self) -> Fields:
        return {
            **self._figures.close_slot(),
            "requests_waiting": len(self._backlog.requests),
            "pods_running": len(self.pods.by_request),
            "pods_protected": self.pods.protected,
            "pods_sleeping": self.pods.idle - self.pods.protected,
        }

    def summary(self) -> Fields:
        return {**self._figures.summary(), "evictions": self._placing.evictions}

    def snapshot(self) -> Data:
        return {
            **super().snapshot(),
            "evictions": self._placing.evictions,
            "figures": [self._figures.totals, self._figures.at_last_slot],
        }

    def restore(self, state: Data) -> None:
        super().restore(state)
        self._placing.evictions = state["evictions"]
        self._figures.totals, self._figures.at_last_slot = state["figures"]
        jobs = self.world.jobs.values()
        self._backlog.put_back(
            job for job in jobs if isinstance(job, Request) and not job.placement
        )

    def validate(self) -> None:
        requests = [job for job in self.world.jobs.values() if isinstance(job, Request)]
        waiting = [request.id for request in requests if not request.placement]
        require(list(self._backlog.requests) == waiting, "the backlog is not the waiting requests")
        served = {request.id: request.placement[0][0] for request in requests if request.placement}
        pods = {request: pod.node for request, pod in self.pods.by_request.items()}
        require(served == pods, "the placed requests are not those that have a pod")

    def _began_waiting(self, request: Request) -> None:
        self._may_hit[request.spec["service"]] = None
        if self._unrevealed is not None:
            self._unrevealed.append(request)

    def _serve_from_cache(self) -> None:
        services, self._may_hit = self._may_hit, {}
        for service in services:
            while (request := self._backlog.first(service)) and (
                pod := self.pods.hit(request.id, service)
            ):
                self._place(request, pod.node, "cache hit")

    def _start_cold(self) -> None:
        while (request := self._backlog.first()) and (
            node := self._placing.free_a_gpu()
        ) is not None:
            self.pods.start(request.id, request.spec["service"], node)
            self._place(request, node, "cold start")

    def _reveal_misses(self) -> None:
        if self._unrevealed is None:
            self._check_that_requests_can_be_served()  # another scheduler may have attached
            self._unrevealed = list(self._backlog.requests.values())
        for request in self._unrevealed:
            if request.state is HELD:
                self.world.reveal(request)
        self._unrevealed = []

    def _place(self, request: Request, node: int, cause: str) -> None:
        self.world.move(request, ((node, "worker", 1),), cause)
        self._placing.changed([node])

    def _check_that_requests_can_be_served(self) -> None:
        params, settings = self.world.params, self._settings
        nodes = self.world.nodes[: self.world.ledger.size]
        if not any(node.capacity.get("gpu") for node in nodes):
            raise params.error("cluster.gpu", "a request needs a GPU, and no node has any")
        inference_nodes = nodes[settings.first_inference_node(len(nodes)) :]
        if settings.confines_requests and not any(n.capacity["gpu"] for n in inference_nodes):
            raise params.error(
                "inference.node_share",
                f"no request could be served: requests keep to the last {len(inference_nodes)} of"
                f" the {len(nodes)} nodes, which have no GPU",
            )
        if self._left_to_scheduler and settings.confines_requests:
            raise params.error(
                "inference.confined" if settings.lending == "gpu" else "inference.lending",
                "a scheduler that places requests (inference.placement, or the option joint)"
                ' needs one pool of GPUs: lending "gpu", not confined',
            )
        if self._left_to_scheduler and settings.placement == "random":
            raise params.error(
                "inference.placement", 'cannot be "random": with joint, the scheduler places'
            )
