"""Running a policy in this process for a run in another."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from secrets import token_hex

import zmq
from zmq.utils.monitor import recv_monitor_message

from emulator.components.scheduler import Scheduler
from emulator.config.fields import Origin
from emulator.hub.codec import Received, decode, encode
from emulator.hub.dealer import connect_dealer
from emulator.hub.message import HUB, SCHEDULER, Message
from emulator.hub.port import eager_poll
from emulator.plugins import registry_with
from emulator.policies.registry import close_policy, policy_class, short_name, start_policy
from emulator.protocol import PROTOCOL, End, Greeting, Hello
from emulator.support.data import Data
from emulator.support.errors import RunError

_LAST_WORDS_MS = 500
_RECONNECTED = "reconnected"
"""The type of the message by which a link says that it has a new connection."""


def attach(
    policy: str,
    endpoint: str,
    options: Data | None = None,
    *,
    timeout: float = 30.0,
    keys: Path | None = None,
    client: str = "client",
    plugins: Sequence[str] = (),
    on_attached: Callable[[], None] | None = None,
) -> Data:
    """Schedule for the run at `endpoint` until it ends. Returns its summary.

    `options` override the run's `[scheduler.options]`. The run must answer within `timeout`.
    `keys` is a folder with the CURVE keys of the run and of this `client`. If the connection breaks
    while the run goes on, as when either process is suspended, it goes on where it was.
    `plugins` are files that may register `policy`; those that the run names are not imported.
    """
    cls = policy_class(policy, "attach", registry_with(plugins, "attach"))
    label = short_name(policy)
    with ExitStack() as held:
        link = Link(held, endpoint, keys, client)
        # Options may change a policy's triggers, so fetch them before saying what those are.
        peek: Hello = {"protocol": PROTOCOL, "peek": True, "name": label, "triggers": []}
        link.send((0.0, SCHEDULER, HUB, "hello", peek))
        greeting: Greeting = link.receive(timeout)[4]
        chosen = greeting["options"] | (options or {})
        started = start_policy(cls, chosen, greeting["seed"], Origin(label))
        held.callback(close_policy, started)
        return _Attachment(link, Scheduler(started, label)).serve(on_attached)


class _Attachment:
    """After a break the run sends again all that is unanswered, some of which is known here."""

    def __init__(self, link: "Link", scheduler: Scheduler) -> None:
        self._link, self._scheduler = link, scheduler
        self._hello: Hello = {"protocol": PROTOCOL, "session": token_hex(16), **scheduler.hello}
        self._answer: list[Message] = []

    def serve(self, on_attached: Callable[[], None] | None) -> Data:
        link, scheduler, rejoining = self._link, self._scheduler, False
        link.send((0.0, SCHEDULER, HUB, "hello", self._hello))
        while True:
            t, _, _, kind, payload = link.receive()
            if kind == _RECONNECTED:
                rejoining = True
                link.send((0.0, SCHEDULER, HUB, "hello", self._hello))
            elif kind == "rejoined":
                rejoining = False
            elif kind == "welcome" and scheduler.view is not None:
                if rejoining:
                    cause = "was resumed, or had another scheduler, while the connection was broken"
                    raise RunError(f"the run at {link.endpoint} {cause}; attach again")
            elif kind == "schedule" and payload["round"] == scheduler.round:
                self._send(self._answer)
            elif kind == "refused" and payload["round"] < scheduler.round:
                pass  # it came before the round that has been answered since
            elif kind in scheduler.handlers:
                if kind == "welcome" and on_attached:
                    on_attached()
                replies = scheduler.handlers[kind](t, payload)
                self._answer = replies or self._answer
                self._send(replies)
            if kind == "end":
                end: End = payload
                return end["summary"]

    def _send(self, messages: list[Message]) -> None:
        for message in messages:
            self._link.send(message)


class Link:
    """A DEALER socket that notices when its connection breaks, and when the run has gone."""

    def __init__(self, held: ExitStack, endpoint: str, keys: Path | None, client: str) -> None:
        """Closing `held` closes it."""
        self.endpoint = endpoint
        context = held.enter_context(zmq.Context[zmq.Socket[bytes]]())
        self._socket = socket = held.enter_context(context.socket(zmq.DEALER))
        events = zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED
        self._monitor = socket.get_monitor_socket(events | zmq.EVENT_HANDSHAKE_SUCCEEDED)
        held.callback(self._monitor.close, 0)
        held.callback(socket.disable_monitor)
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        self._broken = self._has_broken = False
        connect_dealer(socket, endpoint, keys, client)

    def send(self, message: Message) -> None:
        self._socket.send(encode(message))

    def receive(self, timeout: float | None = None) -> Received:
        """A `timeout` is for the first message, before which a break is not worth mending."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            left = None if deadline is None else max(0, int((deadline - time.monotonic()) * 1000))
            if not (ready := eager_poll(self._poller, left)):
                raise RunError(f"no run answered at {self.endpoint} in {timeout:.0f} s")
            if ready[0][0] is self._socket:
                if message := self._read():
                    return message
            elif self._follow_connection(first=timeout is not None):
                return (0.0, HUB, SCHEDULER, _RECONNECTED, None)

    def _follow_connection(self, first: bool) -> bool:
        """Take the monitor's next event. True if a connection that broke has been made again."""
        event = recv_monitor_message(self._monitor)["event"]
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            mended, self._broken = self._broken, False
            return mended
        if event == zmq.EVENT_DISCONNECTED:
            self._broken = self._has_broken = True
        # A socket is closed when nothing listens there. A run that is suspended still listens.
        gone = self._broken and (first or event == zmq.EVENT_CLOSED)
        if gone and not self._socket.poll(_LAST_WORDS_MS):
            hint = "; do the keys match its scheduler.keys?" if first else ""
            raise RunError(f"the run at {self.endpoint} closed the connection{hint}")
        return False

    def _read(self) -> Received | None:
        try:
            message = decode(self._socket.recv())
        except ValueError as error:
            raise RunError(f"{self.endpoint} is not a run: {error}") from None
        if message[3] != "error":
            return message
        if self._has_broken and message[4]["code"] == "out_of_turn":
            return None  # a decision that came before the new hello, or twice
        raise RunError(f"the run at {self.endpoint} answered: {message[4]['message']}")
