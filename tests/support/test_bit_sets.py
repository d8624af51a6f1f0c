from hypothesis import given
from hypothesis import strategies as st

from emulator.support.bit_sets import Column, Groups, lowest

numbers = st.integers(0, 20) | st.integers(0, 2**70)


def as_set(flags):
    return sum(1 << position for position, flag in enumerate(flags) if flag)


@given(st.lists(numbers), st.lists(numbers), st.integers(-2, 21) | numbers)
def test_a_column_answers_as_a_look_at_each_item_would_while_the_list_grows(first, more, amount):
    items = []
    column, groups = Column(items, int), Groups(items, int)
    for added in (first, more):
        items += added
        assert column.above(amount) == as_set(item > amount for item in items)
        assert column.equal(amount) == groups.of(amount) == as_set(n == amount for n in items)


@given(st.lists(st.tuples(numbers, st.booleans(), st.booleans()), min_size=1), numbers)
def test_the_least_is_found_after_some_items_have_changed(rows, new):
    column = Column([number for number, _, _ in rows], int)
    column.change(as_set(changed for _, changed, _ in rows), new)
    values = [new if changed else number for number, changed, _ in rows]
    among = [True, *(wanted for _, _, wanted in rows[1:])]
    least = min(value for value, wanted in zip(values, among, strict=True) if wanted)
    having = [wanted and value == least for value, wanted in zip(values, among, strict=True)]
    assert column.least(as_set(among)) == (least, as_set(having))
    assert lowest(as_set(having)) == having.index(True)
