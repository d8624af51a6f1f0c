from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from emulator.policies.indexes import MergedQueue


@given(st.dictionaries(st.integers(0, 60), st.booleans()))
def test_strays_take_their_place_in_submission_order(is_stray):
    jobs = [SimpleNamespace(order=order) for order in sorted(is_stray)]
    in_turn = {job.order: job for job in jobs if not is_stray[job.order]}
    queue = MergedQueue(in_turn.values(), [(0, j.order, j) for j in jobs if is_stray[j.order]])
    assert (list(queue), list(reversed(queue)), len(queue)) == (jobs, jobs[::-1], len(jobs))
    assert all(job in queue for job in jobs)
