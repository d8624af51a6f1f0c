"""Prints each attribute of a running engine that no `Saved` declares. Run it interpreted."""

from emulator import Emulation
from emulator.support.saved import Saved
from tests.helpers import emulate, rigid
from tests.runtime.kinds import CASES


def undeclared(root):
    """Goes through every object that has `saved`, from `root` on. Also gives their classes."""
    missing, classes, seen, pending = set(), set(), set(), [root]
    while pending:
        if id(owner := pending.pop()) in seen:
            continue
        seen.add(id(owner))
        if isinstance(owner, dict):
            pending += owner.values()
        elif isinstance(getattr(type(owner), "saved", None), Saved):
            name, bases = type(owner).__name__, map(vars, type(owner).__mro__)
            declared = set().union(*(base["saved"].declared for base in bases if "saved" in base))
            missing |= {f"{name}.{field}" for field in vars(owner).keys() - declared}
            missing |= {f"{name}.{field}?" for field in declared if not hasattr(owner, field)}
            classes.add(name)
            pending += vars(owner).values()
    return missing, classes


def runs():
    extras = {"quotas.default": 64, "admission.max_waiting": 99, "cluster.node_price": 1}
    for params, overrides in CASES.values():
        policy = {"scheduler.policy": "fifo", "scheduler.options": None}
        yield Emulation(params, {**overrides, **extras, **policy})
    yield Emulation("redundancy-nodes")
    yield Emulation("slurm")
    yield emulate([rigid("a", 0, 0.5, 9, recorded_start=0), rigid("b", 1, 1, 9, after=["a"])])
    yield emulate([rigid("a", 0, 1, 9, limit=5)])
    yield emulate([rigid("a", 0, 2, 9, preferred="node")], {"topology.wait": 5})
    yield emulate([rigid("a", 0, 1, 9, deadline=5, kept={})], {"measure.warm_up": 0})


if __name__ == "__main__":
    found = []
    for run in runs():
        for _ in range(10):
            if run.next_decision() is not None:
                run.decide()
        found.append(undeclared(run._hub.components))
    print(*sorted(set().union(*(missing for missing, _ in found))))
    print(*sorted(set().union(*(classes for _, classes in found))))
