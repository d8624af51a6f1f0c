from collections import OrderedDict
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from emulator.policies.indexes import put_in_order


@given(st.dictionaries(st.integers(0, 60), st.booleans(), min_size=1))
def test_strays_are_put_back_in_submission_order(is_stray):
    jobs = {order: SimpleNamespace(id=f"j{order}", order=order) for order in is_stray}
    strays = [job for order, job in jobs.items() if is_stray[order]]
    in_turn = [jobs[order] for order in sorted(jobs) if not is_stray[order]]
    queue = OrderedDict((job.id, job) for job in in_turn + strays)
    put_in_order(queue, strays)
    assert [job.order for job in queue.values()] == sorted(jobs)
