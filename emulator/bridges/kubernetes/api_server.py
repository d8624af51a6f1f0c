"""As much of the Kubernetes API as kube-scheduler uses, on loopback."""

import asyncio
import json
import queue
import threading
from collections import deque
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from aiohttp import web

from emulator.support.data import Data

ADDED, MODIFIED, DELETED = "ADDED", "MODIFIED", "DELETED"

_KINDS = {
    "api/v1": "Pod Node Namespace Service ReplicationController PersistentVolume"
    " PersistentVolumeClaim",
    "apis/apps/v1": "ReplicaSet StatefulSet",
    "apis/policy/v1": "PodDisruptionBudget",
    "apis/storage.k8s.io/v1": "StorageClass CSINode CSIDriver CSIStorageCapacity VolumeAttachment",
    "apis/resource.k8s.io/v1": "ResourceClaim ResourceSlice DeviceClass",
}
"""What the scheduler lists and watches. Only pods and nodes have items."""
_NAMESPACE = "/api/v1/namespaces/default"
_HISTORY = 10_000
"""The changes that are kept for a watch that is opened again."""


class Said(Enum):
    BOUND = auto()
    UNFIT = auto()
    EVICTED = auto()
    ERROR = auto()


class Answer(NamedTuple):
    said: Said
    pod: str
    node: str = ""
    """Where the pod is bound, or where its victims have made room for it."""
    message: str = ""


class _Collection:
    """The objects of one kind, and those who watch them."""

    def __init__(self, prefix: str, kind: str) -> None:
        self.path = f"/{prefix}/{_plural(kind)}"
        self._header = {"apiVersion": prefix.partition("/")[2], "kind": f"{kind}List"}
        self.items: dict[str, Data] = {}
        self._version = 1
        self._history: deque[bytes] = deque(maxlen=_HISTORY)
        self._watches: set[asyncio.Queue[bytes]] = set()
        self.listed = self.watched = False

    def change(self, how: str, item: Data) -> None:
        self._version += 1
        item = {**item, "metadata": {**item["metadata"], "resourceVersion": str(self._version)}}
        if how == DELETED:
            del self.items[item["metadata"]["name"]]
        else:
            self.items[item["metadata"]["name"]] = item
        line = json.dumps({"type": how, "object": item}).encode() + b"\n"
        self._history.append(line)
        for watch in self._watches:
            watch.put_nowait(line)

    async def get(self, request: web.Request) -> web.StreamResponse:
        if request.query.get("watch") != "true":
            self.listed = True
            metadata = {"resourceVersion": str(self._version)}
            items = list(self.items.values())
            return web.json_response({**self._header, "metadata": metadata, "items": items})
        since = request.query.get("resourceVersion", "")
        if "sendInitialEvents" in request.query:
            return _status(422, "Invalid")  # the client then lists, and watches from there
        if not since.isdecimal() or not 0 <= self._version - int(since) <= len(self._history):
            return _status(410, "Expired")  # the client then lists again
        return await self._watch(request, missed=self._version - int(since))

    async def _watch(self, request: web.Request, missed: int) -> web.StreamResponse:
        """It stays open past its `timeoutSeconds`, since a new one would draw a random number."""
        lines: asyncio.Queue[bytes] = asyncio.Queue()
        for line in list(self._history)[len(self._history) - missed :]:
            lines.put_nowait(line)
        self._watches.add(lines)
        self.watched = True
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while True:
                    first = await lines.get()
                    rest = [lines.get_nowait() for _ in range(lines.qsize())]
                    await response.write(b"".join([first, *rest]))
            return response
        finally:
            self._watches.remove(lines)


class ApiServer:
    """It serves from a thread of its own, and changes no object unless it is told to."""

    def __init__(self) -> None:
        self._answers: queue.Queue[Answer] = queue.Queue()
        self._collections = {
            kind: _Collection(prefix, kind) for prefix in _KINDS for kind in _KINDS[prefix].split()
        }
        self._pods = self._collections["Pod"]
        self._runner = web.AppRunner(
            self._application(), access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._closing = threading.Lock()
        self.address = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()

    @property
    def all_watched(self) -> bool:
        """Whether the scheduler watches all that it has listed."""
        return all(each.watched for each in self._collections.values() if each.listed)

    def publish(self, *changes: tuple[str, Data]) -> None:
        """Add, modify or delete pods and nodes, in this order."""

        def apply() -> None:
            for how, item in changes:
                self._collections[item["kind"]].change(how, item)

        self._loop.call_soon_threadsafe(apply)

    def next_answer(self, seconds: float) -> Answer | None:
        with suppress(queue.Empty):
            return self._answers.get(timeout=seconds)
        return None

    def close(self) -> None:
        with self._closing:
            if not self._loop.is_closed():
                asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join()
                self._loop.close()

    def _application(self) -> web.Application:
        application = web.Application()
        routes = application.router
        for collection in self._collections.values():
            routes.add_get(collection.path, collection.get)
        routes.add_post(_NAMESPACE + "/pods/{name}/binding", self._bind)
        routes.add_patch(_NAMESPACE + "/pods/{name}/status", self._report)
        routes.add_delete(_NAMESPACE + "/pods/{name}", self._evict)
        routes.add_post(_NAMESPACE + "/events", _never_answer)
        return application

    async def _listen(self) -> str:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _bind(self, request: web.Request) -> web.Response:
        name, node = request.match_info["name"], (await request.json())["target"]["name"]
        known = name in self._pods.items
        self._answers.put(Answer(Said.BOUND, name, node))
        return _status(201) if known else _status(404, "NotFound")

    async def _report(self, request: web.Request) -> web.Response:
        """The status is not stored, because the scheduler reports only what differs from it."""
        name, status = request.match_info["name"], (await request.json()).get("status", {})
        for condition in status.get("conditions", ()):
            if condition["type"] == "PodScheduled":
                said = Said.ERROR if condition.get("reason") == "SchedulerError" else Said.UNFIT
                node = status.get("nominatedNodeName") or ""
                self._answers.put(Answer(said, name, node, condition.get("message", "")))
        return self._pod(name)

    async def _evict(self, request: web.Request) -> web.Response:
        self._answers.put(Answer(Said.EVICTED, request.match_info["name"]))
        return self._pod(request.match_info["name"])

    def _pod(self, name: str) -> web.Response:
        pod = self._pods.items.get(name)
        return web.json_response(pod) if pod else _status(404, "NotFound")


async def _never_answer(request: web.Request) -> web.Response:
    """While one event is unanswered the scheduler drops the rest, which saves a third of a run."""
    return await asyncio.Future[web.Response]()


def _status(code: int, reason: str = "") -> web.Response:
    outcome = {"status": "Failure", "reason": reason} if reason else {"status": "Success"}
    return web.json_response(
        {"apiVersion": "v1", "kind": "Status", "code": code, **outcome}, status=code
    )


def _plural(kind: str) -> str:
    name = kind.lower()
    return f"{name[:-1]}ies" if name.endswith("y") else name + ("es" if name[-1] == "s" else "s")
