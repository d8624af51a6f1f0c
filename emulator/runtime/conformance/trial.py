"""One run of a scenario, with the scheduler under test attached."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

from emulator.components.gateway import Gateway
from emulator.components.progressor import Progressor
from emulator.components.scheduler import Scheduler
from emulator.components.timer import Timer
from emulator.engine.workload import Workload
from emulator.hub.codec import decode
from emulator.hub.inline import InlineHub
from emulator.hub.message import PEER, Message
from emulator.hub.port import Port
from emulator.hub.supervisor import Supervisor
from emulator.outputs.sink import MemorySink
from emulator.protocol import Progress
from emulator.runtime.conformance.scenarios import Scenario
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data
from emulator.support.errors import InputError, RunError

_EXIT_SECONDS = 5


@dataclass
class Trial:
    records: MemorySink = field(default_factory=MemorySink)
    summary: Data = field(default_factory=dict)
    errors: list[tuple[float, str]] = field(default_factory=list)
    """The `error` messages that the scheduler drew, with their times."""
    attached: bool = False
    last_words: str | None = None
    """What the scheduler printed, if it exited with an error."""


class _ProcessWatch:
    """Ends a trial as soon as the scheduler's process has died, with what that printed."""

    def __init__(
        self, stack: ExitStack, command: Sequence[str], hash_seed: int, trial: Trial
    ) -> None:
        self._trial = trial
        self._output = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        # Another hash seed each time shows up a dependence on the order of sets.
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        try:
            self._process = subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=self._output, env=environment
            )
        except OSError as error:
            raise InputError(f"--command {command[0]}: {error.strerror}") from None
        self._reported = False
        stack.callback(self._end)

    def show(self, status: Progress) -> None:
        if status["state"] != "ended" and not self._reported and self._process.poll() is not None:
            self._reported = True
            raise RunError(self._last_words())

    def _last_words(self) -> str:
        self._output.seek(0)
        printed = self._output.read().strip()[-4000:]
        return f"it exited with status {self._process.returncode}\n{printed}".strip()

    def wanted_pace(self) -> None:
        return None

    def _end(self) -> None:
        try:
            if self._process.wait(_EXIT_SECONDS):
                self._trial.last_words = self._last_words()
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def run_trial(
    base: Setup,
    scenario: Scenario,
    port: Port,
    overrides: Data,
    command: Sequence[str] | None,
    number: int,
) -> Trial:
    faults = {"faults.events": scenario.faults} if scenario.faults else {}
    params = load_params(base.params, {**overrides, **faults})
    setup = replace(base, params=params, workload=Workload.of(list(scenario.jobs)))
    trial = Trial()
    world = setup.new_world()
    if all(node.name == f"node{node.id}" for node in world.nodes):
        # Placements go by id, which a scheduler must not work out from a name.
        for node in world.nodes:
            node.name = f"host-{len(world.nodes) - node.id}"
    components = setup.components(world, trial.records)
    if scenario.joins_at:
        with closing(base.new_policy()) as policy:
            earlier = Scheduler(policy, base.label)
            InlineHub(Supervisor(), [Timer(limit=scenario.joins_at), *components, earlier]).run()
        next(each for each in components if isinstance(each, Progressor)).drop_grant()

    def listen(message: Message) -> None:
        if message[3] == "frame" and message[2] == PEER:
            t, _, _, kind, payload = decode(message[4]["frame"])
            trial.attached |= kind == "welcome"
            if kind == "error":
                trial.errors.append((t, payload["message"]))

    with ExitStack() as stack:
        supervisor = Supervisor(_ProcessWatch(stack, command, number, trial) if command else None)
        hub = InlineHub(supervisor, [Timer(), *components, Gateway(params)], port)
        hub.tap = listen
        hub.run()
    trial.summary = supervisor.summary or {}
    return trial
