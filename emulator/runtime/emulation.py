"""A run that its caller steps from decision to decision, and can snapshot and fork."""

from emulator.components.scheduler import Scheduler
from emulator.components.timer import Timer
from emulator.config.loading import Overrides, ParamsSource
from emulator.config.schema import Params
from emulator.engine.workload import Workload
from emulator.hub.inline import InlineHub
from emulator.hub.supervisor import Supervisor
from emulator.outputs.sink import MemorySink
from emulator.policies import Decision, Policy, View
from emulator.runtime.setup import Setup, load_params
from emulator.support.data import Data, detached
from emulator.support.errors import InputError, RunError

SNAPSHOT_FORMAT = 1


class Emulation:
    """Runs unpaced on the inline transport, and writes no files.

    The params' policy says when decisions are due and what the view holds, whoever makes them.
    """

    def __init__(
        self,
        params: ParamsSource | Params | Setup,
        overrides: Overrides = None,
        *,
        policy: Policy | None = None,
        workload: Workload | None = None,
    ) -> None:
        """A started `policy` or a `workload` takes the place of the one in the params."""
        if not isinstance(params, Setup):
            params = Setup.of(load_params(params, overrides), workload)
        self.setup = setup = params
        if setup.params.scheduler.sync != "lockstep":
            raise setup.params.error("scheduler.sync", 'stepping needs "lockstep"')
        self.records = MemorySink()
        """Jobs, allocations and slot lines, up to at least the last slot that has closed."""
        self._scheduler = Scheduler(policy or setup.new_policy(), setup.label, stepping=True)
        self._supervisor = Supervisor()
        self.world = setup.new_world()
        """The truth, for an environment's rewards. Only read it."""
        components = setup.components(self.world, self.records)
        self._hub = InlineHub(self._supervisor, [Timer(), *components, self._scheduler])

    @property
    def policy(self) -> Policy:
        return self._scheduler.policy

    @property
    def summary(self) -> Data | None:
        """None until the run is over."""
        return self._supervisor.summary

    def next_decision(self) -> View | None:
        """Run until a decision is due and return the view, or None when the run is over."""
        self._hub.run()
        if self._hub.error is not None:
            raise self._hub.error
        return self._scheduler.view if self._scheduler.asked else None

    def decide(self, decision: Decision | None = None) -> None:
        """Answer the open round, by default as the policy would."""
        scheduler = self._scheduler
        if not scheduler.asked:
            raise RunError("no decision is due; call next_decision first")
        self._hub.queue.extend(
            scheduler.consult() if decision is None else scheduler.answer(decision)
        )

    def finish(self) -> Data:
        """Let the policy make all remaining decisions. Returns the summary."""
        while self.next_decision() is not None:
            self.decide()
        assert self.summary is not None
        return self.summary

    def snapshot(self) -> Data:
        """The run's state as plain data, without `records` and without a plan in the making."""
        if self.summary is not None:
            raise RunError("the run is over, so there is nothing to snapshot")
        states = {name: component.snapshot() for name, component in self._hub.components.items()}
        return detached({"format": SNAPSHOT_FORMAT, "queue": list(self._hub.queue), **states})

    def fork(self, policy: Policy | None = None) -> "Emulation":
        """An independent run that goes on from here."""
        return self.restored(self.setup, self.snapshot(), policy)

    @classmethod
    def restored(
        cls, params: ParamsSource | Params | Setup, snapshot: Data, policy: Policy | None = None
    ) -> "Emulation":
        """Go on from a snapshot of a run with these params, with its policy or a started one."""
        if snapshot.get("format") != SNAPSHOT_FORMAT:
            raise InputError(f"snapshot format {snapshot.get('format')} is not {SNAPSHOT_FORMAT}")
        state = detached(snapshot)
        setup = params if isinstance(params, Setup) else Setup.of(load_params(params))
        scheduler, earlier = state["scheduler"], None
        if policy is not None:
            scheduler["policy"] = None
        elif scheduler["policy"] is None:
            earlier = cls._run_again(setup, scheduler["round"], scheduler["asked"])
            policy = earlier.policy
        emulation = cls(setup, policy=policy)
        emulation._hub.queue.clear()
        emulation._hub.queue.extend(tuple(message) for message in state["queue"])
        for name, component in emulation._hub.components.items():
            component.restore(state[name])
        if earlier is not None and earlier._scheduler.view is not None:
            emulation._scheduler.adopt(earlier._scheduler.view)
        return emulation

    @classmethod
    def _run_again(cls, setup: Setup, rounds: int, last_is_open: bool) -> "Emulation":
        emulation = cls(setup)
        for number in range(1, rounds + 1):
            if emulation.next_decision() is None:
                raise RunError("the policy decided otherwise when run again; give it a snapshot")
            if number < rounds or not last_is_open:
                emulation.decide()
            emulation.records.clear()
        return emulation
