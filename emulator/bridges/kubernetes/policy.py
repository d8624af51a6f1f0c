"""The policy `kube-scheduler`."""

import shutil
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from emulator.bridges.base import Bridge, BridgeOptions, cluster_outline
from emulator.config.fields import FilePath, absolute_path, key_error, setting
from emulator.policies import Decision, PolicyOptions, View

if TYPE_CHECKING:
    from emulator.bridges.kubernetes.pod_queue import PodQueue
    from emulator.bridges.kubernetes.session import Session


def _program(name: str, info: ValidationInfo) -> str:
    return absolute_path(name, info) if "/" in name else name


class KubeOptions(BridgeOptions):
    binary: Annotated[str, AfterValidator(_program)] = setting(
        "kube-scheduler", "The program: a path, or a name on `PATH`"
    )
    config: FilePath | None = setting(
        None, "A `KubeSchedulerConfiguration`; left out, the scheduler's defaults"
    )
    gangs: Literal["hold", "rollback"] = setting(
        "rollback", "Whether a job keeps the pods that it got while it waits for the rest"
    )
    tolerations: list[str] = setting([], "The keys of the taints that every job tolerates")

    @model_validator(mode="after")
    def _is_installed(self) -> Self:
        if shutil.which(self.binary) is None:
            raise key_error(
                "binary",
                f"there is no program {self.binary}; `micromamba create -p DIR -c conda-forge"
                " kubernetes-server=1.34.3` installs DIR/bin/kube-scheduler, and Kubernetes'"
                " server binaries include it",
            )
        if not (find_spec("aiohttp") and find_spec("yaml")):
            raise ValueError("kube-scheduler needs pip install 'cluster-emulator[kubernetes]'")
        return self


class KubeScheduler(Bridge):
    """The real kube-scheduler, which filters, scores and preempts for one pod at a time."""

    Options: ClassVar[type[PolicyOptions]] = KubeOptions
    options: KubeOptions
    only_when_waiting = True

    _session: "Session | None" = None
    _queue: "PodQueue"
    _view: View | None = None
    _outline: object = None

    def start(self) -> None:
        from emulator.bridges.kubernetes.configuration import Configuration

        options = self.options
        self._configuration = Configuration.read(options.config)
        if options.config:
            self._configuration.check(options.binary, options.timeout, options.config)

    def decide(self, view: View) -> Decision:
        # A branch brings a new view, perhaps of another cluster.
        if view is not self._view and (outline := cluster_outline(view)) != self._outline:
            self._outline = outline
            self._launch(view)
        self._view = view
        return self._queue.decide(view)

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def _launch(self, view: View) -> None:
        from emulator.bridges.kubernetes.nodes import Nodes
        from emulator.bridges.kubernetes.pod_queue import PodQueue
        from emulator.bridges.kubernetes.session import Session

        self.close()
        options = self.options
        self._session = Session(options.binary, self._configuration, self.seed, options.timeout)
        self._queue = PodQueue(
            self._session,
            Nodes(view.ledger, self.seed),
            options.tolerations,
            hold=options.gangs == "hold",
        )
