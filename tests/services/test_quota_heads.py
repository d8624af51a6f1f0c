from hypothesis import given
from hypothesis import strategies as st

from emulator.services.quotas.heads import Heads, Queued

steps = st.tuples(st.sampled_from("abcdef"), st.integers(0, 4), st.integers(0, 2))


@given(st.lists(steps), st.integers(0, 5))
def test_the_first_head_that_is_small_enough_is_found_as_tenants_come_and_go(changes, most):
    heads, plain = Heads(), {}
    for order, (tenant, size, priority) in enumerate(changes):
        heads.discard(tenant)
        plain.pop(tenant, None)
        if size:
            plain[tenant] = Queued(-priority, order, f"j{order}", size)
            heads.add(tenant, plain[tenant])
    fitting = [(job, tenant) for tenant, job in plain.items() if job.size <= most]
    assert heads.first(most) == min(fitting, default=None)
