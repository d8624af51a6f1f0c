"""The requests that wait for a pod."""

from collections import OrderedDict
from collections.abc import Iterable

from emulator.engine.job import Job
from emulator.jobs.inference.fields import RequestSpec


class Request(Job):
    __slots__ = ()
    spec: RequestSpec


class Backlog:
    """In submission order, over all services and within each."""

    def __init__(self) -> None:
        self.requests: OrderedDict[str, Request] = OrderedDict()
        self._by_service: dict[str, OrderedDict[str, Request]] = {}

    def first(self, service: str | None = None) -> Request | None:
        queue = self.requests if service is None else self._by_service.get(service)
        return next(iter(queue.values())) if queue else None

    def append(self, request: Request) -> None:
        self.requests[request.id] = request
        self._by_service.setdefault(request.spec["service"], OrderedDict())[request.id] = request

    def put_back(self, requests: Iterable[Request]) -> None:
        """Add requests that may have been submitted before some of those that wait."""
        everyone = sorted([*self.requests.values(), *requests], key=lambda job: job.order)
        self.requests.clear()
        self._by_service.clear()
        for request in everyone:
            self.append(request)

    def remove(self, request: Request) -> None:
        if self.requests.pop(request.id, None) is not None:
            del self._by_service[request.spec["service"]][request.id]
