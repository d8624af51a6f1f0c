from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import assert_restores, assert_sound, rigid
from tests.jobs.inference.cases import FAULTS, colocated, request
from tests.jobs.inference.invariants import audit

_times = st.integers(0, 300).map(float)


@st.composite
def cases(draw):
    specs = [
        request(f"r{n}", draw(_times), float(draw(st.integers(1, 9))), draw(st.sampled_from("abc")))
        for n in range(draw(st.integers(5, 40)))
    ]
    policy = draw(st.sampled_from(["fifo", "las", "srtf"]))
    specs += [
        rigid(f"t{n}", draw(_times), draw(st.integers(1, 3)), 1 + draw(_times))
        for n in range(draw(st.integers(1, 10)))
    ]
    return {
        "specs": specs,
        "nodes": draw(st.integers(2, 4)),
        "gpu": draw(st.integers(1, 3)),
        "overrides": {"scheduler.policy": policy, "clock.slot": 20},
        "lending": draw(st.sampled_from(["gpu", "node", "none"])),
        "confined": draw(st.booleans()),
        "placement": draw(st.sampled_from(["ranked", "random"])),
        "protect_scale": draw(st.sampled_from([0.0, 0.2, 1.0])),
    }


@settings(max_examples=150)
@given(cases())
def test_no_gpu_is_held_twice_no_needed_pod_evicted_no_evicted_pod_hit_and_all_are_served(case):
    emulation = colocated(**case)
    assert_sound(emulation)
    audit(emulation, **case)


@settings(max_examples=150)
@given(cases())
def test_every_request_is_served_under_faults(case):
    case["overrides"] |= FAULTS
    requests = assert_sound(colocated(**case))["by_kind"]["inference"]
    assert requests["completed"] == requests["jobs"]


@given(cases(), st.booleans(), st.booleans())
def test_a_run_restores_from_snapshots(case, faults, by_scheduler):
    case["overrides"] |= FAULTS if faults else {}
    if by_scheduler:
        case |= {"lending": "gpu", "confined": False, "placement": "scheduler"}
        case["overrides"]["scheduler.policy"] = "las"
    assert_restores(colocated(**case), every=19)
