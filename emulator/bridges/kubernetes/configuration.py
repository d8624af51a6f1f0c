"""Starting kube-scheduler with a user's `KubeSchedulerConfiguration`."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

from emulator.bridges.child import Child
from emulator.support.data import Data
from emulator.support.errors import InputError, PolicyError, excerpt
from emulator.support.text import read_text

JOBS_PROFILE = "default-scheduler"
OWN_PROFILE = "emulator"
"""The stock plug-ins, for the bridge's own pods, which must work whatever the user has disabled."""

_KIND = "KubeSchedulerConfiguration"
_LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000
_FLAGS = (
    "--secure-port=0",
    "--bind-address=127.0.0.1",
    "--pod-max-in-unschedulable-pods-duration=1000h",
    "--feature-gates=SchedulerAsyncPreemption=false",
)
_ENVIRONMENT = {"GODEBUG": "randautoseed=0", "GOMAXPROCS": "1"}
"""The same random numbers in every run, and one goroutine at a time."""
_PREEMPT_ON_ANY_NODE = {"name": "DefaultPreemption", "args": {"minCandidateNodesPercentage": 100}}
"""By default it stops at 100 candidates, in an order that no seed can fix."""


@dataclass(frozen=True)
class Configuration:
    settings: Data
    """What the user's file has beside its profiles."""
    profile: Data
    """The one that places jobs."""

    @classmethod
    def read(cls, path: str | None) -> "Configuration":
        """With no file, the scheduler's own defaults."""
        settings = _settings(Path(path)) if path else {}
        profiles = settings.pop("profiles", None) or [{}]
        if not isinstance(profiles, list) or not all(isinstance(each, dict) for each in profiles):
            raise InputError(f"{path}: profiles should be a list of maps, not {excerpt(profiles)}")
        if settings.get("extenders"):
            raise InputError(f"{path}: extenders are not supported, since they need a real cluster")
        default = (each for each in profiles if each.get("schedulerName") == JOBS_PROFILE)
        profile = next(default, profiles[0]) | {"schedulerName": JOBS_PROFILE}
        plugins = profile.get("pluginConfig") or []
        if isinstance(plugins, list) and not any(map(_sets_up_preemption, plugins)):
            profile["pluginConfig"] = [*plugins, _PREEMPT_ON_ANY_NODE]
        return cls(settings, profile)

    def check(self, binary: str, timeout: float, path: str) -> None:
        """Have the scheduler itself judge the user's file."""
        child = Child("kube-scheduler", timeout)
        try:
            # Nothing is asked of the server when the scheduler only writes its configuration.
            self.launch(
                child, binary, "http://127.0.0.1:0", f"--write-config-to={child.folder}/out"
            )
            if child.wait_for_exit(timeout):
                raise child.failure("does not accept this file")
        except PolicyError as error:
            raise InputError(f"{path}: {error}") from None
        finally:
            child.close()

    def launch(self, child: Child, binary: str, server: str, *flags: str) -> None:
        kubeconfig, config = child.folder / "kubeconfig.json", child.folder / "config.json"
        kubeconfig.write_text(json.dumps(_kubeconfig(server)))
        connection = {"kubeconfig": str(kubeconfig), "contentType": "application/json", "qps": -1}
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": _KIND,
            **self.settings,
            "profiles": [self.profile, {"schedulerName": OWN_PROFILE}],
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
            "parallelism": 1,
        }
        config.write_text(json.dumps(settings))
        program = shutil.which(binary) or binary  # its own environment has no PATH
        child.start([program, "--config", str(config), *_FLAGS, *flags], _ENVIRONMENT)


def _sets_up_preemption(plugin: object) -> bool:
    return isinstance(plugin, dict) and plugin.get("name") == _PREEMPT_ON_ANY_NODE["name"]


def _settings(path: Path) -> Data:
    """The file may hold other manifests too, and the configuration may be inside a ConfigMap."""
    documents = _documents(path, read_text(path, _LARGEST_FILE))
    for document in list(documents):
        if document.get("kind") == "ConfigMap" and isinstance(document.get("data"), dict):
            for text in document["data"].values():
                if isinstance(text, str) and _KIND in text:
                    documents += _documents(path, text)
    found = [document for document in documents if document.get("kind") == _KIND]
    if len(found) != 1:
        raise InputError(f"{path}: should hold one document of kind {_KIND}, not {len(found)}")
    # YAML's aliases let a small file stand for an endless one.
    pieces = []
    try:
        for piece in json.JSONEncoder(default=str, skipkeys=True).iterencode(found[0]):
            pieces.append(piece)
            if len(pieces) > _MOST_VALUES:
                raise ValueError
    except (ValueError, RecursionError):
        raise InputError(f"{path}: its aliases expand to over {_MOST_VALUES:,} values") from None
    return dict(json.loads("".join(pieces)))


def _documents(path: Path, text: str) -> list[Data]:
    try:
        return [each for each in yaml.safe_load_all(text) if isinstance(each, dict)]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path}: {line}not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


def _kubeconfig(server: str) -> Data:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "emulator", "cluster": {"server": server}}],
        "contexts": [{"name": "emulator", "context": {"cluster": "emulator"}}],
        "current-context": "emulator",
    }
