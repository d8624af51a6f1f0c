"""Running a policy in this process for a run in another."""

import time
from collections.abc import Callable
from pathlib import Path

import zmq

from emulator.components.scheduler import Scheduler
from emulator.config.fields import Origin
from emulator.hub.codec import Received, decode, encode
from emulator.hub.message import HUB, SCHEDULER, Message
from emulator.hub.port import HEARTBEAT_LAPSE_MS, HEARTBEAT_MS, eager_poll
from emulator.policies.registry import close_policy, policy_class, short_name, start_policy
from emulator.protocol import PROTOCOL, End, Greeting, Hello
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError

_LAST_WORDS_MS = 500


def attach(
    policy: str,
    endpoint: str,
    options: Data | None = None,
    *,
    timeout: float = 30.0,
    keys: Path | None = None,
    client: str = "client",
    on_attached: Callable[[], None] | None = None,
) -> Data:
    """Schedule for the run at `endpoint` until it ends. Returns its summary.

    `options` override the run's `[scheduler.options]`. The run must answer within `timeout`.
    `keys` is a folder with the CURVE keys of the run and of this `client`.
    """
    cls, label = policy_class(policy, "attach"), short_name(policy)
    with zmq.Context[zmq.Socket[bytes]]() as context, Link(context, endpoint, keys, client) as link:
        # Options may change a policy's triggers, so fetch them before saying what those are.
        peek: Hello = {"protocol": PROTOCOL, "peek": True, "name": label, "triggers": []}
        link.send((0.0, SCHEDULER, HUB, "hello", peek))
        greeting: Greeting = link.receive(timeout)[4]
        chosen = greeting["options"] | (options or {})
        started = start_policy(cls, chosen, greeting["seed"], Origin(label))
        try:
            return _serve(link, Scheduler(started, label), on_attached)
        finally:
            close_policy(started)


def _serve(link: "Link", scheduler: Scheduler, on_attached: Callable[[], None] | None) -> Data:
    hello: Hello = {"protocol": PROTOCOL, **scheduler.hello}
    link.send((0.0, SCHEDULER, HUB, "hello", hello))
    while True:
        t, _, _, kind, payload = link.receive()
        if kind == "welcome" and on_attached:
            on_attached()
        if kind in scheduler.handlers:
            for reply in scheduler.handlers[kind](t, payload):
                link.send(reply)
        if kind == "end":
            end: End = payload
            return end["summary"]


class Link:
    """A DEALER socket that notices when the run has gone."""

    def __init__(
        self, context: zmq.Context[zmq.Socket[bytes]], endpoint: str, keys: Path | None, client: str
    ) -> None:
        self._endpoint = endpoint
        self._socket = socket = context.socket(zmq.DEALER)
        socket.linger = 0
        socket.ipv6 = "[" in endpoint
        socket.heartbeat_ivl, socket.heartbeat_timeout = HEARTBEAT_MS, HEARTBEAT_LAPSE_MS
        self._monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            if keys is not None:
                from emulator.hub.keys import use_client_keys

                use_client_keys(socket, Path(keys), client)
            socket.connect(endpoint)
        except InputError:
            self.__exit__()
            raise
        except zmq.ZMQError:
            self.__exit__()
            raise InputError(
                f"--endpoint {endpoint}: should be tcp://HOST:PORT or ipc://PATH"
            ) from None

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.disable_monitor()
        self._monitor.close(0)
        self._socket.close()

    def send(self, message: Message) -> None:
        self._socket.send(encode(message))

    def receive(self, timeout: float | None = None) -> Received:
        began = time.monotonic()
        ready = eager_poll(self._poller, None if timeout is None else int(timeout * 1000))
        if not ready:
            raise RunError(
                f"no run answered at {self._endpoint} in {time.monotonic() - began:.0f} s"
            )
        if ready[0][0] is not self._socket and not self._socket.poll(_LAST_WORDS_MS):
            hint = "" if timeout is None else "; do the keys match its scheduler.keys?"
            raise RunError(f"the run at {self._endpoint} closed the connection{hint}")
        try:
            message = decode(self._socket.recv())
        except ValueError as error:
            raise RunError(f"{self._endpoint} is not a run: {error}") from None
        if message[3] == "error":
            raise RunError(f"the run at {self._endpoint} answered: {message[4]['message']}")
        return message
