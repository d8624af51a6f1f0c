import pytest

from tests.helpers import emulate, rigid


@pytest.mark.parametrize(
    "placement",
    [
        [(7, "worker", 2)],
        [(-1, "worker", 2)],
        [(0, "server", 2)],
        [(0, "worker", -3)],
        [(0, "worker", 5), (0, "worker", -3)],
    ],
)
def test_assign_refuses_what_cannot_be_and_changes_nothing(placement):
    view = emulate([rigid("a", 0, 2, 10)]).next_decision()
    plan, job = view.plan(), view.by_id["a"]
    assert plan.assign(job, placement) is False
    assert (plan.free(), plan.decision().allocate) == (4, {})
    assert plan.assign(job, [(0, "worker", 2)])
