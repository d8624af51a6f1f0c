"""One kube-scheduler in lockstep: it is offered one pod at a time, when it has seen all changes.

Pending pods, bound pods and nodes reach the scheduler through separate handlers, so a new pod could
overtake a deletion. A *fence* prevents that. The node `fence` always holds one *probe*, which has
its only host port. Each answer for the next probe shows that one handler has caught up:

1. It is offered, and fails. So the pod that failed before it is gone, and no change can wake that.
2. If nodes change, `fence` gets a label that the probe needs. That wakes it, and it fails again.
3. Bound pods change, and the old probe is deleted. That wakes the new one, and it is bound.

The scheduler draws a random number at every attempt, so a run repeats only if nothing else wakes a
pod. A new node would, so all nodes are there before the scheduler starts.
"""

import time
from dataclasses import dataclass, field
from itertools import count

from emulator.bridges.child import Child
from emulator.bridges.kubernetes import objects
from emulator.bridges.kubernetes.api_server import ADDED, DELETED, MODIFIED, Answer, ApiServer, Said
from emulator.bridges.kubernetes.configuration import OWN_PROFILE, Configuration
from emulator.support.data import Data
from emulator.support.errors import PolicyError

_FENCE = "fence"
_GENERATION, _DIE = "emulator/generation", "emulator/die"
_DIE_FACES = 64
_MOST_DRAWS = 2048


@dataclass
class Outcome:
    """What came of an offer."""

    pod: Data | None = None
    """The pod, if it was bound."""
    node: str = ""
    """Where it was bound, or else where it will fit once the victims are gone."""
    victims: list[str] = field(default_factory=list)
    message: str = ""
    """Why it does not fit, in the scheduler's words."""


class Session:
    """The scheduler starts at the first offer."""

    def __init__(
        self, binary: str, configuration: Configuration, seed: int, timeout: float
    ) -> None:
        self._binary, self._configuration, self._draws = binary, configuration, seed % _MOST_DRAWS
        self._child = Child("kube-scheduler", timeout)
        self._api = ApiServer()
        self._started = False
        self._numbers = count(1)
        self._changes: list[tuple[str, Data]] = []
        """What the scheduler will be told before the next offer."""
        self._generation = 0
        self._strays = 0
        self.change(ADDED, self._fence_node())
        self._probe = self.add_bound(self._probe_spec(), _FENCE)

    def change(self, how: str, item: Data) -> None:
        """Add, modify or delete a node or a bound pod."""
        self._changes.append((how, item))

    def add_bound(self, spec: Data, node: str) -> Data:
        """Add a pod that the scheduler did not place."""
        pod = objects.bound(objects.pod(next(self._numbers), spec), node)
        self.change(ADDED, pod)
        return pod

    def offer(self, spec: Data, nominated: str = "") -> Outcome:
        """A pod that does not fit is withdrawn. Its victims stay until they are deleted."""
        if not self._started:
            self._start()
        if self._changes:
            self._fence()
        pod, outcome = objects.pod(next(self._numbers), spec), Outcome()
        pod = objects.nominated(pod, nominated) if nominated else pod
        self._api.publish((ADDED, pod))
        while (answer := self._answer(pod)).said is Said.EVICTED:
            outcome.victims.append(answer.pod)
        outcome.node, outcome.message = answer.node, answer.message
        if answer.said is Said.BOUND:
            outcome.pod = objects.bound(pod, answer.node)
        self._api.publish((MODIFIED, outcome.pod) if outcome.pod else (DELETED, pod))
        return outcome

    def take_strays(self) -> int:
        """How many answers since the last call were about a pod that was not on offer."""
        strays, self._strays = self._strays, 0
        return strays

    def failure(self, cause: str) -> PolicyError:
        return self._child.failure(cause)

    def close(self) -> None:
        self._child.close()
        self._api.close()

    def _answer(self, pod: Data) -> Answer:
        """The next thing that the scheduler says of this pod, or of a victim."""

        def poll(seconds: float) -> Answer | None:
            answer = self._api.next_answer(seconds)
            if answer and answer.said is not Said.EVICTED and answer.pod != objects.name_of(pod):
                self._strays += 1
                return None
            return answer

        answer = self._child.wait_for(poll, "answering for a pod")
        if answer.said is Said.ERROR:
            raise self.failure(f"failed on a pod: {answer.message}")
        return answer

    def _start(self) -> None:
        """Then go on from a place in the scheduler's random numbers that the seed chooses.

        It takes no seed, and renaming like nodes would only mirror a run. So it is offered pods for
        which some made-up nodes tie, and draws a number for each such node but the first.
        """
        self._started = True
        faces = range(min(self._draws, _DIE_FACES) + 1)
        dice = [objects.node(f"die-{n}", {"pods": _MOST_DRAWS}, {_DIE: str(n)}) for n in faces]
        self._api.publish(*self._changes, *((ADDED, die) for die in dice))
        self._changes = []
        self._configuration.launch(self._child, self._binary, self._api.address)
        self._fence()
        self._child.wait_for(self._poll_watches, "watching the cluster")
        pods = []
        for left in range(self._draws, 0, -_DIE_FACES):
            tied = objects.requirement(_DIE, "Lt", [min(left, _DIE_FACES) + 1])
            pods.append(self.offer(_own_spec(objects.affinity(tied))).pod)
        self._changes += [(DELETED, item) for item in (*pods, *dice) if item]

    def _fence(self) -> None:
        nodes = [change for change in self._changes if change[1]["kind"] == "Node"]
        pods = [change for change in self._changes if change[1]["kind"] == "Pod"]
        self._changes = []
        self._generation += bool(nodes)
        probe = objects.pod(next(self._numbers), self._probe_spec())
        self._api.publish((ADDED, probe))
        self._answer(probe)
        if nodes:
            self._api.publish(*nodes, (MODIFIED, self._fence_node()))
            self._answer(probe)
        self._api.publish(*pods, (DELETED, self._probe))
        while self._answer(probe).said is not Said.BOUND:
            self._strays += 1
        self._probe = objects.bound(probe, _FENCE)
        self._api.publish((MODIFIED, self._probe))

    def _fence_node(self) -> Data:
        labels = {_GENERATION: str(self._generation)}
        return objects.node(_FENCE, {"pods": 2}, labels, unschedulable=True)

    def _probe_spec(self) -> Data:
        label = objects.requirement(_GENERATION, "In", [self._generation])
        spec = _own_spec(objects.affinity(label, only_node=_FENCE))
        spec["containers"][0]["ports"] = [{"containerPort": 1, "hostPort": 1, "protocol": "TCP"}]
        return spec

    def _poll_watches(self, seconds: float) -> bool | None:
        """Opening a watch draws a random number, so all must be open before the first tie."""
        if not self._api.all_watched:
            time.sleep(seconds)
        return self._api.all_watched or None


def _own_spec(affinity: Data) -> Data:
    return objects.pod_spec(OWN_PROFILE, {}) | {
        "affinity": {"nodeAffinity": affinity},
        "tolerations": [{"operator": "Exists"}],
        "preemptionPolicy": "Never",
    }
