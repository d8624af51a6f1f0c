"""The class that every policy extends."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from pydantic import ConfigDict

from emulator.config.fields import Section
from emulator.policies.decision import Decision
from emulator.policies.view import View
from emulator.support.data import Data


class PolicyOptions(Section):
    """A policy's `[scheduler.options]`. Subclass it to declare and check them."""


class AnyOptions(PolicyOptions):
    """For a policy that declares none: each given key becomes an attribute."""

    model_config = ConfigDict(extra="allow")


class Policy(ABC):
    """Turns a view into a decision. It is built with no arguments, then `start` is called."""

    triggers: Collection[str] = {"arrival", "completion", "release", "node"}
    """When to be asked: `slot`, `arrival`, `completion`, `release`, `node`, `all_arrived`."""
    oracle: bool = False
    """Whether it reads `job.truth`. The summary says so."""
    fill_estimates: bool = False
    """Whether a job's true duration stands in for a missing estimate, making it an oracle."""
    only_when_waiting: bool = False
    """Skip the rounds in which every job has a placement."""
    when_idle: bool = False
    """Whether its triggers and its `wake_at` also bring a round while no job is active."""
    head_of_line: bool = False
    """Whether a job that it leaves waiting blocks all later ones, whose arrival needs no round."""
    observe: bool = True
    """Whether it reads measurements such as `job.progress`. Going without is faster."""
    fixed_sizes: bool = False
    """Whether it gives each job what it requests or nothing, so one too large is rejected."""
    resizes: bool = True
    """Whether it may resize the cluster. If not, a job too large for it as it is gets rejected."""
    places: Collection[str] = ()
    """The kinds whose jobs it places, of those that would otherwise place their own."""
    stateless: bool = False
    """Whether it remembers nothing between rounds, so that a snapshot of it is empty."""
    kinds: ClassVar[Collection[str] | None] = None
    """The kinds of job that it can schedule; None for any."""
    Options: ClassVar[type[PolicyOptions]] = AnyOptions
    """The class that declares and checks its `[scheduler.options]`."""

    options: Any
    """An instance of `Options`."""
    seed: int
    """Derived from the run's seed, for any random generator of its own."""
    random: Random
    """Seeded from the run's seed, and saved in snapshots."""
    rehearsing: bool = False
    """True while a resumed run asks it a past round again, whose decision the journal gives."""

    def input_files(self) -> Iterable[str | Path]:
        """The files that it will read, beside those that `FilePath` options name.

        A sweep sends them to Dask workers. It asks with `options` set, and without `start`.
        """
        return ()

    def start(self) -> None:  # noqa: B027
        """Called once `options`, `seed` and `random` are set. It may change the attributes above.

        Raise `InputError` here for options that cannot work.
        """

    @abstractmethod
    def decide(self, view: View) -> Decision:
        """Answer one round, usually with `view.plan()` and then the plan's `decision()`."""

    def run_ended(self, view: View, summary: Data) -> None:  # noqa: B027
        """The run is over, and `view.finished` has the jobs that ended after the last round.

        It is not called if `decide` has failed, or has not returned.
        """

    def close(self) -> None:  # noqa: B027
        """Release what it holds, such as a child process. Called however the run ends.

        It may come after a `start` that failed, twice, or from another thread while `decide` hangs.
        """

    def snapshot(self) -> Data | None:
        """What it remembers, as plain data. With None, it is rebuilt by running it again."""
        return {} if self.stateless else None

    def restore(self, state: Data) -> None:  # noqa: B027
        """Take back what `snapshot` returned, after `start`."""
