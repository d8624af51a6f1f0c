"""The policy `batsim`."""

import os
import re
import shlex
import shutil
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from emulator.bridges.base import Bridge, BridgeOptions, Remarks, cluster_outline
from emulator.bridges.batsim.hosts import Hosts
from emulator.bridges.batsim.link import ENDPOINT, Link
from emulator.bridges.batsim.simulation import RESUBMITTED, WITHDRAWN, Simulation
from emulator.config.fields import key_error, setting
from emulator.policies import Decision, PolicyOptions, View
from emulator.support.data import Data

_EASY = f"pybatsim easyBackfill -s {ENDPOINT} -t 0 -v error"
_READS_IDS_AS_NUMBERS = re.compile(r"pybatsim\b.* sched[A-Z]")


class BatsimOptions(BridgeOptions):
    command: str = setting(_EASY, "Starts the scheduler; `{endpoint}` is where it must listen")
    hosts: Literal["gpu", "cpu"] | None = setting(
        None, "What a host is one of; left out, GPUs if the cluster has any"
    )
    fill_estimates: bool | None = setting(
        None, "Give a job with no estimate its duration; left out, only for the default `command`"
    )
    numbered_ids: bool | None = setting(
        None, "Number the jobs whose id is no number; left out, for pybatsim's `sched` family"
    )
    unsupported: Literal["fail", "reject"] = setting(
        "fail", "Whether a job that is more than a number of hosts fails the run or is rejected"
    )

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        try:
            program, *_ = shlex.split(self.command) or [""]
        except ValueError as error:
            raise key_error("command", str(error).lower()) from None
        if shutil.which(program) is None:
            raise key_error(
                "command",
                f"there is no program {program}; for pybatsim, make an environment of its own, with"
                " `pip install --no-deps pybatsim==3.2.1 procset sortedcontainers docopt pyzmq`",
            )
        if ENDPOINT not in self.command:
            raise key_error("command", f"should tell the scheduler to listen at {ENDPOINT}")
        return self


class Batsim(Bridge):
    """A scheduler that was written for Batsim 4, such as one of pybatsim's."""

    Options: ClassVar[type[PolicyOptions]] = BatsimOptions
    options: BatsimOptions
    kinds = ("rigid",)
    # Only `slot` brings a round at time 0, when the scheduler may set its first timer.
    triggers = {"slot", "arrival", "completion", "release", "node", "all_arrived"}
    when_idle = True

    _link: Link | None = None
    _simulation: Simulation | None = None
    _view: View | None = None
    _outline: object = None

    def input_files(self) -> list[str]:
        """Such as the scheduler's script, which no Python code of this process opens."""
        return [word for word in shlex.split(self.options.command) if os.path.isfile(word)]

    def start(self) -> None:
        fill = self.options.fill_estimates
        self.fill_estimates = self.options.command == _EASY if fill is None else fill
        self._remarks = Remarks(RESUBMITTED, WITHDRAWN)

    def decide(self, view: View) -> Decision:
        outline = self._outline if view is self._view else cluster_outline(view)
        if self._simulation and not (
            outline == self._outline and self._simulation.agrees_with(view)
        ):
            self.close()
            self._simulation = None
        if self._simulation is None:
            if self.rehearsing and self._link:
                return Decision()  # it has not repeated the journal, so it takes over at the end
            self._simulation = self._launch(view)
        self._view, self._outline = view, outline
        return self._remarks.add_to(self._simulation.decide(view))

    def run_ended(self, view: View, summary: Data) -> None:
        if self._simulation:
            self._simulation.end(view)

    def close(self) -> None:
        if self._link:
            self._link.close()

    def _launch(self, view: View) -> Simulation:
        if self._link or view.running:
            refusal = "".join(f", after a refusal: {each['message']}" for each in view.refusals[:1])
            self._remarks.warn(
                "scheduler took over",
                f"it starts afresh{refusal}; running jobs are submitted to it again, and may move",
            )
        options, command = self.options, shlex.split(self.options.command)
        hosts = Hosts(view.ledger, options.hosts)
        self._link = Link(os.path.basename(command[0]), options.timeout)
        self._link.start(command)
        rejects, numbered = options.unsupported == "reject", options.numbered_ids
        if numbered is None:
            numbered = bool(_READS_IDS_AS_NUMBERS.search(options.command))
        return Simulation(self._link, hosts, self._remarks, rejects=rejects, numbered=numbered)
