"""Optimus's placement: a job's tasks spread evenly over as few nodes as will hold them."""

from collections import Counter
from collections.abc import Sequence

from emulator.cluster.ledger import Ledger
from emulator.cluster.shape import Placement
from emulator.policies import JobView
from emulator.policies.ps.measurements import Size


def fewest_nodes(ledger: Ledger, job: JobView, size: Size) -> Placement:
    """Where the tasks go in what is free. If not all fit, as many as do; none without a pair."""
    roles = job.roles.values()
    nodes = [n.id for n in ledger.nodes if any(ledger.room(n.id, job.shape, r) for r in roles)]
    ranked = nodes
    if pool := ledger.pools.get("cpu") or ledger.pools.get("gpu"):
        ranked = sorted(nodes, key=lambda node: -pool.free[node])
    return _dealt(ledger, job, size, ranked) or _alternately(ledger, job, size, nodes)


def _dealt(ledger: Ledger, job: JobView, size: Size, ranked: Sequence[int]) -> Placement:
    """Server i and worker i on node i mod k, for the smallest k that works."""
    for span in range(1, min(len(ranked), max(size)) + 1):
        shares = [[len(range(index, count, span)) for count in size] for index in range(span)]
        if all(
            _holds(ledger, job, node, *each) for node, each in zip(ranked, shares, strict=False)
        ):
            return tuple(
                (node, role, count)
                for node, each in sorted(zip(ranked, shares, strict=False))
                for role, count in zip(("ps", "worker"), each, strict=True)
                if count
            )
    return ()


def _alternately(ledger: Ledger, job: JobView, size: Size, nodes: Sequence[int]) -> Placement:
    """A worker, a server and so on, each on the first node with room, until one has none."""
    ps, workers = size
    tasks: Counter[tuple[int, str]] = Counter()
    pairs = min(size)
    for role in ["worker", "ps"] * pairs + ["worker"] * (workers - pairs) + ["ps"] * (ps - pairs):
        for node in nodes:
            more = tasks[node, "ps"] + (role == "ps"), tasks[node, "worker"] + (role == "worker")
            if _holds(ledger, job, node, *more):
                tasks[node, role] += 1
                break
        else:
            break
    if tasks.total() < 2:
        return ()
    return tuple((node, role, count) for (node, role), count in sorted(tasks.items()))


def _holds(ledger: Ledger, job: JobView, node: int, ps: int, workers: int) -> bool:
    asked = {resource: amount * ps for resource, amount in job.roles["ps"].needs}
    for resource, amount in job.roles["worker"].needs:
        asked[resource] = asked.get(resource, 0) + amount * workers
    return all(amount <= ledger.pools[resource].free[node] for resource, amount in asked.items())
