"""The applications that a run knows, from the catalogue or from measured profiles."""

from dataclasses import replace
from pathlib import Path

from emulator.config.schema import Params
from emulator.jobs.elastic import catalogue
from emulator.jobs.elastic.application import Application
from emulator.jobs.elastic.params import TrainingParams
from emulator.jobs.elastic.profiles import read_profile
from emulator.support.errors import excerpt, suggest

_LIMITS = ("max_local_batch", "max_gpus", "auto_batch")


class Library:
    def __init__(self, params: Params) -> None:
        self._params = params
        self._settings = params.section(TrainingParams).applications
        self._loaded: dict[str, Application] = {}
        self.folders: dict[str, Path | None] = self._listed()
        """Each application's measurements; None for one from the catalogue."""
        for name, settings in self._settings.items():
            key = f"training.applications.{name}"
            if settings.profile is not None:
                self.folders[name] = self._folder(settings.profile, f"{key}.profile")
            if cause := self.why_unknown(name):
                raise params.error(key, cause)
            self.get(name)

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
            folder = self.folders[name]
            source = catalogue.built_in(name) if folder is None else read_profile(folder)
            self._loaded[name] = self._adjusted(name, source)
        return self._loaded[name]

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

    def _adjusted(self, name: str, source: Application) -> Application:
        """What no profile holds comes from the params, or else from the catalogue's namesake."""
        settings = dict(catalogue.entries().get(name, {}).get("settings", {}))
        if name in self._settings:
            settings |= self._settings[name].model_dump(exclude_none=True)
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
        )
