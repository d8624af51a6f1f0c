"""A run that its caller steps from decision to decision, and can snapshot and fork."""

import weakref
from copy import deepcopy
from typing import Any, Self

from emulator.components.progressor import Progressor
from emulator.components.scheduler import Scheduler
from emulator.components.timer import Timer
from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.engine.records import CommandRecord
from emulator.hub.inline import InlineHub
from emulator.hub.message import CLIENT, PROGRESSOR, SCHEDULER, TIMER
from emulator.hub.requests import Refused, Reply
from emulator.hub.supervisor import Supervisor
from emulator.outputs.sink import MemorySink
from emulator.policies import Decision, Policy, View
from emulator.policies.registry import close_policy, is_started
from emulator.runtime.commanding import Commanding
from emulator.runtime.inputs import Jobs
from emulator.runtime.requests import RequestChecker
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data, detached
from emulator.support.errors import InputError, PolicyError, RunError
from emulator.support.users_code import users_code

SNAPSHOT_FORMAT = 1


class Emulation(Commanding):
    """Runs unpaced on the inline transport, and writes no files.

    Its policy says when decisions are due and what the view holds, whoever makes them. The policy
    is closed when the run ends or fails, at the end of a `with` block, or once the run is dropped.

    A command takes effect at the present time, once any open round has been decided.
    """

    def __init__(
        self,
        params: ParamsSource | Params | Setup,
        overrides: Overrides = None,
        *,
        policy: Policy | type[Policy] | None = None,
        workload: "Jobs | None" = None,
    ) -> None:
        """A `policy`, as a class or an instance, or a `workload` replaces that of the params."""
        if not isinstance(params, Setup):
            params = Setup.of(load_params(params, overrides), workload, policy)
        self.setup = setup = params
        """Its checked inputs. Another `Emulation` can be built from them without reading them
        again.
        """
        if setup.params.scheduler.sync != "lockstep":
            raise setup.params.error("scheduler.sync", 'stepping needs "lockstep"')
        self.records = MemorySink()
        """Jobs, allocations and slot lines, up to at least the last slot that has closed."""
        self._policy_was_given = policy is not None
        borrowed = isinstance(policy, Policy) and is_started(policy)
        started = setup.new_policy(policy)
        self._closer: weakref.finalize[[Policy], Emulation] | None = None
        if not borrowed:
            self._own(started)
        label = setup.label_of(started)
        self._scheduler = Scheduler(started, label, stepping=True)
        self._supervisor = Supervisor()
        self.world = setup.new_world()
        """The truth, for an environment's rewards. Only read it."""
        self.world.caller_decides = policy is None
        components = setup.components(self.world, self.records, label)
        self._hub = InlineHub(self._supervisor, [Timer(), *components, self._scheduler])
        self._progressor = next(each for each in components if isinstance(each, Progressor))
        self._check = RequestChecker(setup)
        self._commands: list[CommandRecord] = []
        """Those taken so far, for running a policy again from the start."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_policy()

    @property
    def policy(self) -> Policy:
        """The started policy, which `decide` asks when it is given no decision."""
        return self._scheduler.policy

    @property
    def summary(self) -> Data | None:
        """None until the run is over."""
        return self._supervisor.summary

    def next_decision(self) -> View | None:
        """Run until a decision is due and return the view, or None when the run is over.

        An open run also gives None, and no `summary`, when it can only wait for a command.
        """
        self._hub.run()
        if self._hub.error is not None or self.summary is not None:
            self._close_policy()
        if self._hub.error is not None:
            raise self._hub.error
        return self._scheduler.view if self._scheduler.asked else None

    def decide(self, decision: Decision | None = None) -> None:
        """Answer the open round, by default as the policy would."""
        scheduler = self._scheduler
        if not scheduler.asked:
            raise RunError("no decision is due; call next_decision first")
        if decision is None:
            self._leave_to_policy()
        elif not self._policy_was_given:
            self.world.caller_decides = True
        if decision is not None:
            self._hub.queue.extend(scheduler.answer(decision))
            return
        try:
            self._hub.queue.extend(scheduler.consult())
        except PolicyError:
            self._close_policy()
            raise

    def finish(self) -> Data:
        """Let the policy make all remaining decisions. Returns the summary.

        An open run is closed once it has nothing left to do.
        """
        self._leave_to_policy()
        while self.summary is None:
            if self.next_decision() is not None:
                self.decide()
            elif self.summary is None:
                self.close()
        return self.summary

    def _ask(self, kind: str, payload: Data) -> Reply:
        if self.summary is not None:
            raise InputError("the run has ended")
        try:
            request = self._check(kind, payload)
        except Refused as refusal:
            raise InputError(str(refusal)) from None
        answer = self._progressor.answer(self.world.now, {"requests": [request], "slack": 0.0})
        if answer["record"] is not None:
            self._commands.append(answer["record"])
            self._hub.queue.append((self.world.now, CLIENT, TIMER, "commanded", None))
        return answer["replies"][0]

    def snapshot(self) -> Data:
        """The run's state as plain data, without `records` and without a plan in the making."""
        if self.summary is not None:
            raise RunError("the run is over, so there is nothing to snapshot")
        states = {name: component.snapshot() for name, component in self._hub.components.items()}
        given = self._scheduler.hello["name"] if self._policy_was_given else None
        queue = list(self._hub.queue)
        if self._commands:
            states["commands"] = {"taken": self._commands}
        return detached(
            {"format": SNAPSHOT_FORMAT, "queue": queue, "given_policy": given, **states}
        )

    def fork(self, policy: Policy | type[Policy] | None = None) -> "Emulation":
        """An independent run that goes on from here, under a copy of its policy or another."""
        if policy is not None or not self._policy_was_given:
            return self.restored(self.setup, self.snapshot(), policy)
        # The params cannot make this policy again, so it is copied with all that it refers to.
        copies: dict[int, Any] = {}
        with users_code(f"copying the policy {self._scheduler.hello['name']} for a fork"):
            twin = deepcopy(self.policy, copies)
        fork = self.restored(self.setup, self.snapshot(), twin)
        fork._own(twin)
        if view := copies.get(id(self._scheduler.view)):
            fork._scheduler.adopt(view)
        return fork

    @classmethod
    def restored(
        cls,
        params: ParamsSource | Params | Setup,
        snapshot: Data,
        policy: Policy | type[Policy] | None = None,
    ) -> "Emulation":
        """Go on from a snapshot of a run with these params, under their policy or another."""
        if snapshot.get("format") != SNAPSHOT_FORMAT:
            raise InputError(f"snapshot format {snapshot.get('format')} is not {SNAPSHOT_FORMAT}")
        if policy is None and (given := snapshot.get("given_policy")):
            raise InputError(
                f"the snapshot is of a run under {given}, not the params' policy; pass one"
            )
        state = detached(snapshot)
        setup = params if isinstance(params, Setup) else Setup.of(load_params(params))
        scheduler, earlier = state["scheduler"], None
        commands = [CommandRecord(*each) for each in state.get("commands", {}).get("taken", ())]
        if policy is not None:
            scheduler["policy"] = None
        elif scheduler["policy"] is None:
            earlier = cls._run_again(setup, scheduler["round"], scheduler["asked"], commands)
        emulation = cls(setup, policy=earlier.policy if earlier else policy)
        emulation._policy_was_given = policy is not None
        if earlier is not None and earlier._closer is not None:
            earlier._closer.detach()
            emulation._own(earlier.policy)
        emulation._commands = commands
        emulation._hub.queue.clear()
        emulation._hub.queue.extend(tuple(message) for message in state["queue"])
        for name, component in emulation._hub.components.items():
            component.restore(state[name])
        if earlier is not None and earlier._scheduler.view is not None:
            emulation._scheduler.adopt(earlier._scheduler.view)
        emulation._introduce_policy()
        return emulation

    def _own(self, policy: Policy) -> None:
        # A finalizer keeps the policy alive, and with it any run that the policy refers to.
        if type(policy).close is not Policy.close:
            self._closer = weakref.finalize(self, close_policy, policy)

    def _close_policy(self) -> None:
        if self._closer is None:
            close_policy(self.policy)
        else:
            self._closer()

    def _introduce_policy(self) -> None:
        """A policy that takes over from another has its own triggers, and may need to see more."""
        hello = self._scheduler.hello
        if self._scheduler.view is None or self.world.subscription.came_from(hello):
            return
        self.world.changes.subscribe(hello)  # a decision that is on its way may start a round
        self._say_hello()

    def _leave_to_policy(self) -> None:
        """Jobs that were kept in case the caller resized the cluster are now judged as it is."""
        if self.world.caller_decides:
            self.world.caller_decides = False
            if self.world.largest_size() < len(self.world.nodes) and self.world.stranded_jobs():
                self._say_hello()

    def _say_hello(self) -> None:
        hello = self._scheduler.hello
        self._hub.queue.append((self.world.now, SCHEDULER, PROGRESSOR, "hello", hello))
        if self._scheduler.asked:
            self.next_decision()

    @classmethod
    def _run_again(
        cls, setup: Setup, rounds: int, last_is_open: bool, commands: list[CommandRecord]
    ) -> "Emulation":
        emulation = cls(setup)
        for record in commands:
            emulation._progressor.take(record)
        for number in range(1, rounds + 1):
            if emulation.next_decision() is None:
                raise RunError("the policy decided otherwise when run again; give it a snapshot")
            if number < rounds or not last_is_open:
                emulation.decide()
            emulation.records.clear()
        return emulation
