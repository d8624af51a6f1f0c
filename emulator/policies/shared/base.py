"""What the policies for shared tasks have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from emulator.jobs.shared.kind import ROLE
from emulator.policies import Decision, JobView, Policy, PolicyOptions, View
from emulator.policies.shared.hosts import Host, open_hosts
from emulator.protocol import Allocate


class Choice(NamedTuple):
    hosts: Sequence[int]
    """For each task, an index into the list of hosts."""
    effort: float = 0
    """How many placements were scored to find it."""


def as_decision(tasks: Sequence[JobView], hosts: Sequence[Host], choice: Choice) -> Decision:
    allocate: Allocate = {
        task.id: {"placement": ((hosts[index].id, ROLE, 1),)}
        for task, index in zip(tasks, choice.hosts, strict=True)
    }
    return Decision(allocate, counters={"effort": choice.effort})


class HostPolicy(Policy):
    """Gives every waiting task a host at once, and moves none."""

    kinds = ("shared",)
    triggers = {"arrival", "release", "node"}
    only_when_waiting = True
    stateless = True
    Options = PolicyOptions

    def decide(self, view: View) -> Decision:
        tasks, hosts = list(view.waiting), open_hosts(view)
        if not tasks or not hosts:
            return Decision()
        return as_decision(tasks, hosts, self.choose(view, tasks, hosts))

    @abstractmethod
    def choose(self, view: View, tasks: list[JobView], hosts: list[Host]) -> Choice: ...
