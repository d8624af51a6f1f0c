"""Sets of the items of a list as the bits of an `int`, and indexes that answer with such sets.

An operation on a set of ten thousand items then costs about as much as looking at one of them.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any


def lowest(members: int) -> int:
    """The position of the first member of a set that is not empty."""
    return (members & -members).bit_length() - 1


class Column:
    """A whole number of at least 0 for each item of a list that only grows.

    It is a bit-sliced index (O'Neil and Quass, SIGMOD 1997): a question takes one operation on
    sets for each binary digit of the numbers.
    """

    def __init__(self, items: Sequence[Any], measure: Callable[[Any], int]) -> None:
        self._items, self._measure = items, measure
        self._measured = 0
        self._slices: list[int] = []
        """For each binary digit from the lowest, the items whose number has a 1 there."""
        self._greatest = 0

    def above(self, amount: int) -> int:
        """The items whose number is greater."""
        if self._measured < len(self._items):
            self._measure_new_items()
        if amount >= self._greatest:
            return 0
        if amount < 0:
            return (1 << self._measured) - 1
        greater = 0
        for ones in self._slices:
            greater = greater & ones if amount & 1 else greater | ones
            amount >>= 1
        return greater

    def equal(self, amount: int) -> int:
        return self.above(amount - 1) & ~self.above(amount)

    def least(self, among: int) -> tuple[int, int]:
        """The least number of these items, and those of them that have it."""
        if self._measured < len(self._items):
            self._measure_new_items()
        number = 0
        for ones in reversed(self._slices):
            number <<= 1
            if (with_one := among & ones) == among:
                number |= 1
            else:
                among ^= with_one
        return number, among

    def change(self, members: int, number: int) -> None:
        """Give these items another number."""
        if self._measured < len(self._items):
            self._measure_new_items()
        others = ~members
        self._slices = [ones & others for ones in self._slices]
        self._enter(members, number)

    def _measure_new_items(self) -> None:
        by_number: dict[int, int] = {}
        for position in range(self._measured, len(self._items)):
            number = self._measure(self._items[position])
            by_number[number] = by_number.get(number, 0) | 1 << position
        self._measured = len(self._items)
        for number, members in by_number.items():
            self._enter(members, number)

    def _enter(self, members: int, number: int) -> None:
        slices = self._slices
        if number > self._greatest:
            self._greatest = number
            slices += [0] * (number.bit_length() - len(slices))
        for digit in range(number.bit_length()):
            if number & 1:
                slices[digit] |= members
            number >>= 1


class Groups:
    """The items of a list that only grows, by a label of each."""

    def __init__(self, items: Sequence[Any], label: Callable[[Any], Hashable]) -> None:
        self._items, self._label = items, label
        self._labelled = 0
        self._members: dict[Hashable, int] = {}

    def of(self, label: Hashable) -> int:
        """The items that have this label."""
        while self._labelled < len(self._items):
            new = self._label(self._items[self._labelled])
            self._members[new] = self._members.get(new, 0) | 1 << self._labelled
            self._labelled += 1
        return self._members.get(label, 0)
