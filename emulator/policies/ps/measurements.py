"""The speeds that a scheduler has measured, pooled over the jobs of each model."""

from emulator.policies import JobView, View
from emulator.support.data import Data

Size = tuple[int, int]
"""Parameter servers and workers."""

Points = dict[Size, tuple[float, int]]
"""The mean speed in epochs a second, and how many measurements it rests on."""


def family(job: JobView) -> str:
    """Jobs of one family train at the same speeds."""
    return f"{job.fields['model']}/{job.fields['mode']}"


def size_of(job: JobView) -> Size:
    return job.count("ps"), job.count("worker")


def measured_by(job: JobView, view: View, placed_now: bool) -> float:
    """When the first measurement of the job's placement will be there."""
    started = view.now if placed_now or job.placed_at is None else job.placed_at
    restarted = job.observed["started"] if placed_now else job.restarts
    delay = job.restart_delay if restarted else view.start_delay
    return float(started + delay + job.fields["measure_time"])


class SpeedBook:
    def __init__(self) -> None:
        self.points: dict[str, Points] = {}
        """By family, as on nodes of speed 1."""
        self._read_at: dict[str, float] = {}

    def read(self, view: View) -> list[tuple[JobView, float]]:
        """Take in a round's new measurements, and return them."""
        for job in view.finished:
            self._read_at.pop(job.id, None)
        news = []
        for job in sorted((*view.arrived, *view.updated), key=lambda job: job.order):
            if job.kind != "ps" or job.observed["speed"] is None:
                continue
            if self._read_at.get(job.id) != job.observed["measured_at"]:
                self._read_at[job.id] = job.observed["measured_at"]
                speed = max(0.0, job.observed["speed"]) / _node_speed(job, view)
                points = self.points.setdefault(family(job), {})
                mean, count = points.get(size := size_of(job), (0.0, 0))
                points[size] = (mean + (speed - mean) / (count + 1), count + 1)
                news.append((job, speed))
        return news

    def snapshot(self) -> Data:
        points = {name: list(each.items()) for name, each in self.points.items()}
        return {"points": points, "read_at": self._read_at}

    def restore(self, state: Data) -> None:
        self._read_at = state["read_at"]
        self.points = {
            name: {(ps, workers): (mean, count) for (ps, workers), (mean, count) in each}
            for name, each in state["points"].items()
        }


def _node_speed(job: JobView, view: View) -> float:
    nodes = view.nodes
    if job.fields["mode"] == "sync":
        return min(nodes[node].speed for node, _, _ in job.placement)
    total = sum(nodes[node].speed * n for node, role, n in job.placement if role == "worker")
    return total / job.count("worker")
