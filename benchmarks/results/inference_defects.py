"""Why `afs` serves requests faster here than in DeepBoot's simulator.

Runs `afs` on small.csv with whole-node loans, the cache and fast rescaling, with two faults of the
original put back, alone and together:

- It plans training on nodes that have pods, and only then takes those nodes away.
- Its AFS hands out every GPU, beyond a job's limits and where that slows the job.
"""

from functools import cache

from benchmarks.measure import print_table
from benchmarks.results.inference import FIGURES, figures, reference_inputs, reference_rows
from emulator import Emulation, JobView
from emulator.engine.world import World
from emulator.jobs.elastic.application import packed
from emulator.jobs.elastic.library import Library
from emulator.jobs.inference.lending import Lending
from emulator.policies.colocated.afs import Afs
from emulator.runtime.setup import Setup, load_params

FLAGS = "--policy afs --AISS 1 --AFE 1 --ARYL 1"


class LendingThatStrips(Lending):
    def closed_to_training(self, node: int) -> bool:
        return False

    def room_for_sleepers(self, node: int) -> int:
        return self.spare_gpus(node)

    def count_pods(self, node: int, running: int, protected: int) -> None:
        if running > 0:
            self.expel_training(node)
        super().count_pods(node, running, protected)

    def after_instant(self) -> None:
        pods = self.world.kinds["inference"].pods.by_id.values()
        for node in sorted({pod.node for pod in pods}):
            self.expel_training(node)


class SetupThatStrips(Setup):
    def new_world(self) -> World:
        kinds = [self.params.registry.kinds[kind] for kind in self.workload.kinds]
        return World(self.params, self.nodes(), self.workload.count, [*kinds, LendingThatStrips])


class AfsWithoutLimits(Afs):
    def gain(self, job: JobView, gpus: int) -> float:
        name, batch = job.fields["application"], job.fields["batch_size"]
        return 1 - _throughput(name, batch, gpus) / _throughput(name, batch, gpus + 1)


@cache
def _library() -> Library:
    return Library(load_params("deepboot", reference_inputs("small")))


@cache
def _throughput(name: str, batch: int, gpus: int) -> float:
    application = _library().get(name)
    local_batch, passes = application.limits.split(batch, gpus, 2 if gpus == 1 else 1)
    step = application.timing(packed(gpus, 4), local_batch).duration(passes)
    return gpus * local_batch * passes / step


def run_with(strips: bool, unlimited: bool) -> tuple[float | None, ...]:
    policy = "benchmarks.results.inference_defects:AfsWithoutLimits" if unlimited else "afs"
    settings = {"scheduler.policy": policy, "inference.lending": "node"}
    params = load_params("deepboot", reference_inputs("small") | settings)
    return figures(Emulation((SetupThatStrips if strips else Setup).of(params)).finish())


def main() -> None:
    (row,) = (
        row for row in reference_rows() if row["variant"] == "repaired" and row["flags"] == FLAGS
    )
    rows = [
        ("as shipped", *run_with(False, False)),
        ("nodes taken away after planning", *run_with(True, False)),
        ("every GPU handed out", *run_with(False, True)),
        ("both", *run_with(True, True)),
        ("the original, repaired", *row["figures"]),
    ]
    print_table(("`afs`", *FIGURES), rows)


if __name__ == "__main__":
    main()
