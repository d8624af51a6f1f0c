"""The applications that a run knows, from the catalogue or from measured profiles."""

from dataclasses import replace
from pathlib import Path

from emulator.config.schema import Params
from emulator.jobs.elastic import catalogue
from emulator.jobs.elastic.application import Application, ScaledStepTimes
from emulator.jobs.elastic.params import TrainingParams
from emulator.jobs.elastic.profiles import measured_types, read_profile
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt, suggest

_LIMITS = ("max_local_batch", "max_gpus", "auto_batch")


class Library:
    def __init__(self, params: Params) -> None:
        self._params = params
        self._training = params.section(TrainingParams)
        self._settings = self._training.applications
        self._types = _gpu_types(params)
        self._loaded: dict[str, Application] = {}
        self.folders: dict[str, Path | None] = self._listed()
        """Each application's measurements; None for one from the catalogue."""
        for name, settings in self._settings.items():
            if settings.profile is not None:
                key = f"training.applications.{name}.profile"
                self.folders[name] = self._folder(settings.profile, key)
        speeds = {params.cluster.gpu_speed(name) for name in self._types}
        self.by_type = len(speeds) > 1 or any(map(self._profiled, self.folders))
        """Whether step times differ by the type of GPU, so that jobs keep theirs apart."""
        for name in self._settings:
            # Settings for the catalogue's applications also suit a folder that has only some.
            if name in self.folders:
                self.get(name)
            elif name not in catalogue.entries():
                raise params.error(f"training.applications.{name}", str(self.why_unknown(name)))

    def why_unknown(self, name: str) -> str | None:
        if name in self.folders:
            return None
        profiles = self._params.workload.profiles
        where = f" in {profiles}" if profiles else ""
        return f"unknown application {excerpt(name)}{where}; {suggest(name, self.folders)}"

    def get(self, name: str) -> Application:
        if name not in self._loaded:
            if cause := self.why_unknown(name):
                raise self._params.error("workload", cause)
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> Application:
        if self._profiled(name):
            by_type = {each: self._on_type(name, each) for each in self._types or [""]}
            return replace(next(iter(by_type.values())), by_type=by_type, profiled=True)
        folder = self.folders[name]
        source = catalogue.built_in(name) if folder is None else read_profile(folder)
        plain, by_type = self._adjusted(name, source), {}
        for each in self._types if self.by_type else ():
            speed = self._params.cluster.gpu_speed(each)
            by_type[each] = replace(
                self._adjusted(name, source, each),
                step_times=ScaledStepTimes(plain.step_times, speed),
            )
        return replace(plain, by_type=by_type)

    def _profiled(self, name: str) -> bool:
        """Whether it has step times of its own for each type of GPU."""
        if self._training.by_gpu_type:
            return True
        folder = self.folders[name]
        return bool(folder and not (folder / "placements.csv").exists() and measured_types(folder))

    def _on_type(self, name: str, gpu_type: str) -> Application:
        folder = self.folders[name]
        known = catalogue.types(name) if folder is None else measured_types(folder)
        renamed = {k.lower(): v for k, v in self._training.profile_types.items()}
        wanted = renamed.get(gpu_type.lower(), gpu_type)
        found = next((each for each in known if each.lower() == wanted.lower()), None)
        has = f"it has {', '.join(known) or 'none'} (see training.profile_types)"
        if not self._types and known:  # the cluster is not known yet, as when inspecting a trace
            found = known[0]
        elif not gpu_type:
            cause = f"is needed for every node with GPUs, as {name} has a profile for each type"
            raise self._params.error("cluster.gpu_type", f"{cause}; {has}")
        if found is None and folder is None:
            cause = f"the built-in {name} lacks the cluster's type {gpu_type}; {has}"
            raise self._params.error("training.by_gpu_type", cause)
        if found is None:
            cause = f"no such file, though the cluster has the type {gpu_type}"
            raise InputError(f"{folder}/placements-{wanted}.csv: {cause}; {has}")
        source = catalogue.on_type(name, found) if folder is None else read_profile(folder, found)
        return self._adjusted(name, source, gpu_type)

    def _listed(self) -> dict[str, Path | None]:
        profiles = self._params.workload.profiles
        if profiles is None:
            return dict.fromkeys(catalogue.entries())
        inside = sorted(self._folder(profiles, "workload.profiles").glob("[!.]*"))
        return {folder.name: folder for folder in inside if folder.is_dir()}

    def _folder(self, path: str, key: str) -> Path:
        if not Path(path).is_dir():
            raise self._params.error(key, f"{path} is not a folder")
        return Path(path)

    def _adjusted(self, name: str, source: Application, gpu_type: str = "") -> Application:
        """What no profile holds comes from the params, or else from the catalogue's namesake."""
        settings: Data = dict(catalogue.entries().get(name, {}).get("settings", {}))
        if self._profiled(name):
            settings.pop("max_local_batch", None)  # the catalogue's is for Pollux's GPUs
        if name in self._settings:
            settings |= self._settings[name].model_dump(exclude_none=True)
        for each, largest in settings.get("max_local_batches", {}).items():
            if each.lower() == gpu_type.lower():
                settings["max_local_batch"] = largest
        limits = source.limits._replace(**{k: settings[k] for k in _LIMITS if k in settings})
        key = f"training.applications.{name}"
        if limits.max_local_batch < limits.min_local_batch:
            cause = f"{limits.max_local_batch} is below the least, {limits.min_local_batch}"
            raise self._params.error(f"{key}.max_local_batch", cause)
        if limits.auto_batch and (outside := limits.why_not(limits.auto_batch)):
            raise self._params.error(f"{key}.auto_batch", outside)
        return replace(
            source,
            name=name,
            limits=limits,
            full_restart=settings.get("full_restart"),
            fast_restart=settings.get("fast_restart"),
            restart_penalty=settings.get("restart_penalty"),
            slowdown=settings.get("slowdown", 1.0),
            measured=source.measured if self._training.measured_batch_limits else None,
        )


def _gpu_types(params: Params) -> list[str]:
    """In the order of the nodes. GPUs of no stated type have the empty name."""
    groups = params.cluster.filled_groups() if params.cluster.size else []
    types = (group.gpu_counts or [group.gpu_type or ""] for group in groups if group.gpu)
    return list(dict.fromkeys(name for each in types for name in each))
