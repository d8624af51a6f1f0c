"""One kube-scheduler in lockstep: it is offered one pod at a time, when it has seen all changes.

Pending pods, bound pods and nodes reach the scheduler through separate handlers, so a new pod could
overtake a deletion. A *fence* prevents that. The node `fence` always holds one *probe*, which has
its only host port. After the changes we relabel that node and delete the probe, and offer a new
probe that needs the new label and the port. Its binding proves that all three handlers have caught
up. A probe draws no random number and leaves alone the node at which the scheduler's next search
starts, so how often it is tried cannot change a run.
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
_MOST_PROBE_FAILURES = 100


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
    def __init__(self, timeout: float) -> None:
        self._child = Child("kube-scheduler", timeout)
        self._api = ApiServer()
        self._numbers = count(1)
        self._changes: list[tuple[str, Data]] = []
        """What the scheduler will be told before the next offer."""
        self._generation = 0
        self._probe: Data | None = None
        self._just_withdrew = False
        """Whether the scheduler may still have a pod that failed, which a change would wake."""
        self._strays = 0

    def start(self, binary: str, configuration: Configuration, seed: int) -> None:
        configuration.launch(self._child, binary, self._api.address)
        self._api.publish((ADDED, self._fence_node()))
        self._fence()
        self._child.wait_for(self._poll_watches, "watching the cluster")
        self._skip_random_numbers(seed % _MOST_DRAWS)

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
        self._just_withdrew = outcome.pod is None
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

    def _fence(self) -> None:
        changes, self._changes = self._changes, []
        if any(item["kind"] == "Node" for _, item in changes):
            self._generation += 1
            changes.append((MODIFIED, self._fence_node()))
        if self._probe:
            changes.append((DELETED, self._probe))
        probe = objects.nominated(objects.pod(next(self._numbers), self._probe_spec()), _FENCE)
        if self._just_withdrew:
            # The probe fails, as its port is still taken, and so shows that the other pod is gone.
            self._api.publish((ADDED, probe))
            self._answer(probe)
            self._api.publish(*changes)
        else:
            self._api.publish(*changes, (ADDED, probe))
        for _ in range(_MOST_PROBE_FAILURES):
            if (answer := self._answer(probe)).said is Said.BOUND:
                break
        else:
            raise self.failure(f"does not place the bridge's own pod: {answer.message}")
        self._probe, self._just_withdrew = objects.bound(probe, _FENCE), False
        self._api.publish((MODIFIED, self._probe))

    def _fence_node(self) -> Data:
        labels = {_GENERATION: str(self._generation)}
        return objects.node(_FENCE, {"pods": 2}, labels, unschedulable=True)

    def _probe_spec(self) -> Data:
        spec = _own_spec(objects.requirement(_GENERATION, "In", [self._generation]))
        spec["containers"][0]["ports"] = [{"containerPort": 1, "hostPort": 1, "protocol": "TCP"}]
        return spec

    def _poll_watches(self, seconds: float) -> bool | None:
        """Opening a watch draws a random number, so all must be open before the first tie."""
        if not self._api.all_watched:
            time.sleep(seconds)
        return self._api.all_watched or None

    def _skip_random_numbers(self, draws: int) -> None:
        """Go on from another place in the one sequence with which the scheduler breaks ties.

        It takes no seed, and renaming like nodes would only mirror a run. So it is offered pods for
        which some made-up nodes tie, and draws a number for each such node but the first.
        """
        faces = range(min(draws, _DIE_FACES) + 1)
        dice = [objects.node(f"die-{n}", {"pods": _MOST_DRAWS}, {_DIE: str(n)}) for n in faces]
        self._changes += [(ADDED, die) for die in dice]
        pods = []
        for left in range(draws, 0, -_DIE_FACES):
            tied = objects.requirement(_DIE, "Lt", [min(left, _DIE_FACES) + 1])
            pods.append(self.offer(_own_spec(tied)).pod)
        self._changes += [(DELETED, item) for item in (*pods, *dice) if item]


def _own_spec(requirement: Data) -> Data:
    return objects.pod_spec(OWN_PROFILE, {}) | {
        "affinity": objects.affinity(requirement),
        "tolerations": [{"operator": "Exists"}],
        "preemptionPolicy": "Never",
    }
