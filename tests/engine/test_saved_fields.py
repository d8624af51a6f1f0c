import os
import subprocess
import sys
from pathlib import Path

import pytest

from emulator import Emulation
from emulator.outputs.checkpoints import read_checkpoints
from emulator.plugins import standard_registry
from emulator.support.data import detached, unpack
from emulator.support.saved import Converted, Nested, Saved, Stateful
from tests.engine.undeclared_fields import undeclared
from tests.helpers import ROOT


class Inner(Stateful):
    saved = Saved(count="_count")

    def __init__(self):
        self._count = 0


class Outer(Stateful):
    saved = Saved(
        inner=Nested("_inner"),
        seen=Converted("_seen", set, sorted),
        pair=["_low", "_high"],
        rebuilt="_cache",
    )

    def __init__(self):
        self._inner, self._seen, self._low, self._high, self._cache = Inner(), set(), 0, 9, {}


def test_a_snapshot_has_the_declared_keys_and_comes_back():
    outer, twin = Outer(), Outer()
    outer._inner._count, outer._seen, outer._low = 3, {2, 1}, 5
    state = detached(outer.snapshot())
    assert state == {"inner": {"count": 3}, "seen": [1, 2], "pair": [5, 9]}
    twin.restore(state)
    assert (twin._inner._count, twin._seen, twin._low) == (3, {1, 2}, 5)


def test_a_key_that_an_older_checkpoint_lacks_leaves_its_attribute_alone():
    outer = Outer()
    outer.restore({"seen": [4]})
    assert (outer._seen, outer._high) == ({4}, 9)


def test_a_field_that_is_not_declared_is_found():
    outer = Outer()
    outer._inner._forgotten = 1
    assert undeclared(outer) == ({"Inner._forgotten"}, {"Inner", "Outer"})


def test_every_field_of_the_engine_is_declared():
    # A compiled class does not show its attributes.
    environment = os.environ | {"EMULATOR_ENGINE": "interpreted", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "tests.engine.undeclared_fields"]
    missing, classes = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert missing == ""
    registry = standard_registry()
    parts = [group[name] for group in (registry.kinds, registry.services) for name in group.added]
    assert {"World", "Progressor", "Tally", *(part.__name__ for part in parts)} <= set(
        classes.split()
    )


@pytest.mark.parametrize("kind", ["ps", "elastic", "inference", "redundant", "shared"])
def test_a_job_is_saved_under_the_keys_of_format_1(kind):
    """A job's slots are its keys, so renaming one would break stored checkpoints."""
    sample = Path(ROOT, "tests/outputs/samples/format-1-kinds", kind)
    stored = unpack(next(read_checkpoints(sample))[1]["progressor"])["world"]["jobs"][0]
    world = Emulation(sample / "params.toml").world
    job = world.kinds[stored["spec"]["kind"]].create(stored["spec"])
    of_gpu_types = {"gpu_type", "ready_at", "step_types"} if "batch_size" in stored else set()
    assert job.snapshot().keys() == stored.keys() | {"hold"} | of_gpu_types
