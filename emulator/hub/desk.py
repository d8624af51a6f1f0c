"""The thread that takes clients' commands to the hub, and its replies back."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Thread
from typing import TYPE_CHECKING

from emulator.hub.message import CLIENT, TIMER, Message
from emulator.hub.requests import Refused, Replies, Reply, Request, Requests
from emulator.support.errors import InputError

if TYPE_CHECKING:
    from emulator.hub.command_port import Caller, CommandPort

_ENDED: Reply = {"code": "ended", "message": "the run has ended"}


class Desk:
    """It has one message in the hub at a time, so a flood waits in its senders' own sockets."""

    def __init__(self, open_port: Callable[[], "CommandPort"], delay: float) -> None:
        """It listens once the run has lasted `delay` seconds. `open_port`'s caller closes it."""
        self._open_port, self._delay = open_port, delay
        self._port: CommandPort | None = None
        self._replies = SimpleQueue[tuple[float, list[Reply]] | None]()
        self._stopping, self._settled = Event(), Event()
        self._thread: Thread | None = None

    def start(self, post: Callable[[Message], object]) -> None:
        self._thread = Thread(target=self._serve, args=(post,), name=CLIENT, daemon=True)
        self._thread.start()

    def deliver(self, t: float, payload: Replies) -> list[Message]:
        self._replies.put((t, payload["replies"]))
        return []

    def stop(self) -> None:
        if self._thread is None:
            return
        self._stopping.set()
        self._replies.put(None)
        self._settled.wait()
        if self._port is not None:
            self._port.wake()
        self._thread.join()

    def _serve(self, post: Callable[[Message], object]) -> None:
        try:
            if not self._stopping.wait(self._delay):
                self._port = self._open_port()
        except (InputError, OSError):
            pass  # a run that nobody asked to listen is not worth stopping for that
        finally:
            self._settled.set()
        while self._port is not None and not self._stopping.is_set():
            self._answer(self._port, self._port.receive(), post)

    def _answer(
        self,
        port: "CommandPort",
        received: list[tuple["Caller", Request | Refused]],
        post: Callable[[Message], object],
    ) -> None:
        requests = [request for _, request in received if not isinstance(request, Refused)]
        answered = None
        if requests:
            post((0.0, CLIENT, TIMER, "requests", Requests(requests=requests, slack=0.0)))
            answered = self._replies.get()
        t, replies = answered or (0.0, [_ENDED] * len(requests))
        in_turn = iter(replies)
        for caller, request in received:
            if isinstance(request, Refused):
                port.send(caller, t, {"code": request.code, "message": str(request)})
            else:
                port.send(caller, t, next(in_turn))
