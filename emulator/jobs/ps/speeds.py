"""How fast a model trains, from whichever source the params name."""

from collections.abc import Iterable
from pathlib import Path

from emulator.cluster.shape import Placement
from emulator.config.schema import Params
from emulator.jobs.ps.catalogue import models_of
from emulator.jobs.ps.fields import SpeedFunction
from emulator.jobs.ps.params import PsParams
from emulator.jobs.ps.profiles import Profile, interpolate, read_profiles
from emulator.support.errors import excerpt, suggest

_FITTED_MOST_CORES = 2.0
"""The measured tasks had two cores each."""


def tasks_by_node(placement: Placement) -> tuple[dict[int, int], dict[int, int]]:
    """Parameter servers, then workers."""
    ps: dict[int, int] = {}
    workers: dict[int, int] = {}
    for node, role, count in placement:
        tasks = ps if role == "ps" else workers
        tasks[node] = tasks.get(node, 0) + count
    return ps, workers


class Speeds:
    def __init__(self, params: Params) -> None:
        settings, self._file = params.section(PsParams), params.workload.profiles
        self._params = params
        self._most = settings.max_tasks + 1  # an oracle looks one task past the limit
        self._analytic = settings.speed == "analytic"
        self._profiles = None
        if settings.speed == "measured" and self._file is not None:
            self._profiles = read_profiles(Path(self._file))
        self._tables: dict[tuple[str, str], list[list[float]]] = {}
        self.models = models_of(params)

    def why_unknown(self, name: str, mode: str) -> str | None:
        if name not in self.models:
            return f"unknown model {excerpt(name)}; {suggest(name, self.models)}"
        if self._profiles is not None and self._profile(name, mode) is None:
            return f"{self._file} has no speeds for {excerpt(self.models[name].profile)} ({mode})"
        return None

    def require(self, names: Iterable[str], modes: Iterable[str]) -> None:
        """Check a generator's `workload.models`."""
        for name in names:
            for mode in modes:
                if cause := self.why_unknown(name, mode):
                    raise self._params.error("workload.models", cause)

    def of(self, name: str, mode: str, placement: Placement, ps: int, workers: int) -> float:
        """Epochs a second on nodes of speed 1."""
        if not self._analytic:
            return self.table(name, mode)[ps][workers]
        model = self.models[name]
        steps = model.network.steps_per_second(*tasks_by_node(placement), mode == "sync")
        return steps / model.epoch_steps

    def table(self, name: str, mode: str) -> list[list[float]]:
        """Epochs a second as `table[p][w]`, never negative."""
        if (name, mode) not in self._tables:
            model, profile = self.models[name], self._profile(name, mode)
            measured = profile and interpolate(profile.speeds, self._most)

            def speed(ps: int, workers: int) -> float:
                if not ps or not workers:
                    return 0.0
                samples = measured[ps][workers] if measured else model.fit.speed(ps, workers)
                return max(0.0, samples / model.epoch_samples)

            counts = range(self._most + 1)
            self._tables[name, mode] = [[speed(p, w) for w in counts] for p in counts]
        return self._tables[name, mode]

    def describe(self, name: str, mode: str) -> SpeedFunction:
        """The speed function, for an oracle."""
        if not self._analytic:
            return {"speeds": self.table(name, mode)}
        model = self.models[name]
        return {"network": list(model.network), "epoch_steps": model.epoch_steps}

    def cores(self, name: str, mode: str, ps: int, workers: int) -> tuple[float, float]:
        """What a parameter server and a worker use."""
        if profile := self._profile(name, mode):
            return profile.cores_near(ps, workers)
        on_ps, on_worker = (c * ps**a * workers**b for c, a, b in self.models[name].cores)
        return min(on_ps, _FITTED_MOST_CORES), min(on_worker, _FITTED_MOST_CORES)

    def _profile(self, name: str, mode: str) -> Profile | None:
        """Asynchronous training falls back on the synchronous measurements."""
        if self._profiles is None:
            return None
        listed = self.models[name].profile
        return self._profiles.get((listed, mode)) or self._profiles.get((listed, "sync"))
