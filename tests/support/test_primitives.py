"""The compiled twins against the standard functions that they stand for."""

import heapq
import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulator.support.primitives import fill, heappop


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (TypeError, ValueError, OverflowError, IndexError) as error:
        return type(error)


@pytest.mark.parametrize("template", ["%.6f", "%g", "%d", "%s"])
def test_numbers_of_every_size_are_written_as_the_operator_writes_them(template):
    draw = Random(1)
    numbers = [draw.random() * 10 ** draw.randint(-9, 18) for _ in range(20_000)]
    near_ties = [draw.randrange(10**k) / 1e6 + 5e-7 for k in range(1, 16) for _ in range(300)]
    exact_ties = [n / 128 for n in range(300)]
    carries = [10**k - tiny for k in range(16) for tiny in (0, 1, 1e-7, 4.9e-7, 5.1e-7)]
    odd = [0.0, -0.0, -1.5, math.inf, math.nan, True, None, 2**53 + 1, 10**400, np.float32(0.1)]
    for number in (*numbers, *near_ties, *exact_ties, *carries, *odd):
        assert outcome(fill, template, (number,)) == outcome(str.__mod__, template, (number,))


@given(
    st.lists(st.sampled_from(["%s", "%s", "%d", "%g", "%.6f", "%.2f", "%%", "%", "é,", "x" * 700])),
    st.lists(st.text() | st.integers() | st.floats() | st.sampled_from(["\ud800", "y" * 1020])),
)
def test_any_template_gives_the_operators_text_or_error(parts, values):
    template = "".join(parts)
    for count in range(len(values) + 1):
        some = tuple(values[:count])
        assert outcome(fill, template, some) == outcome(str.__mod__, template, some)


@pytest.mark.parametrize("length", [0, 990, 1010, 1023, 1024, 1025, 5000])
def test_long_lines_are_whole(length):
    assert fill("%s,%.6f,%d", ("é" * length, 1e14, 7)) == "é" * length + f",{10**14}.000000,7"


@pytest.mark.parametrize(
    "entry",
    [
        lambda draw: (draw.random(), 0),
        lambda draw: (float(draw.randrange(5)), draw.random()),
        lambda draw: (draw.choice([1, 1.0, 2.5, math.inf]), draw.randrange(9)),
        lambda draw: draw.random(),
    ],
)
def test_a_heap_is_left_exactly_as_heapq_leaves_it(entry):
    draw, ours, theirs = Random(2), [], []
    for _ in range(3000):
        if draw.random() < 0.55:
            heapq.heappush(ours, new := entry(draw))
            heapq.heappush(theirs, new)
        else:
            assert outcome(heappop, ours) is outcome(heapq.heappop, theirs)
            assert ours == theirs
