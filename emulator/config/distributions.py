"""Probability distributions as params: a number, or a table such as `{dist = "pareto", ...}`."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from random import Random
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from emulator.config.fields import AS_ITS_OWN_CLASS, Section, key_error, setting
from emulator.support.errors import excerpt, suggest

Sampler = Callable[[], float]
Points = list[tuple[float, float]]
"""Rising values, each with its probability."""

_LARGEST = 1e30
"""A bound on parameters, so that no draw or second moment overflows."""
_MOST_VALUES = 1_000_000
_RAREST = 36.0
"""`points` follows a tail out to a probability of exp(-36)."""


class Distribution(Section):
    """A distribution of non-negative numbers with a finite mean."""

    @abstractmethod
    def sampler(self, random: Random) -> Sampler:
        """A function that draws one value from `random` on each call."""

    @abstractmethod
    def moment(self, order: int) -> float:
        """E[X^order], which may be infinite above the first order."""

    @abstractmethod
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value; the second may be infinite."""

    @abstractmethod
    def points(self, count: int = 4096) -> Points:
        """For computing expectations: all its values, or `count` that stand in for a continuum."""

    def whole(self) -> bool:
        """Whether every value is a whole number."""
        return False


class _Continuous(Distribution):
    @abstractmethod
    def exceeded(self, probability: float) -> float:
        """The value that is exceeded with this probability."""

    def points(self, count: int = 4096) -> Points:
        # Steps in the logarithm of the tail, finest in the bulk, keep heavy tails' moments right.
        depths = [_RAREST * (step / count) ** 2 for step in range(count + 1)]
        return [
            (self.exceeded(math.exp(-(near + far) / 2)), math.exp(-near) - math.exp(-far))
            for near, far in pairwise(depths)
        ]


class _Discrete(Distribution):
    @abstractmethod
    def _weighted(self) -> tuple[Sequence[float], Sequence[float]]:
        """The values and their relative weights."""

    def _probable(self) -> Points:
        values, weights = self._weighted()
        total = sum(weights)
        return [(x, weight / total) for x, weight in zip(values, weights, strict=True) if weight]

    def sampler(self, random: Random) -> Sampler:
        values, probabilities = zip(*self._probable(), strict=True)
        ends, draw = list(accumulate(probabilities))[:-1], random.random
        return lambda: values[bisect_right(ends, draw())]

    def moment(self, order: int) -> float:
        return sum(probability * x**order for x, probability in self._probable())

    def bounds(self) -> tuple[float, float]:
        values = [x for x, _ in self._probable()]
        return min(values), max(values)

    def points(self, count: int = 4096) -> Points:
        return sorted(self._probable())

    def whole(self) -> bool:
        return all(x == int(x) for x, _ in self._probable())


class Fixed(_Discrete):
    """Always the same value. A plain number means this."""

    dist: Literal["fixed"] = "fixed"
    value: float = setting(..., "The value", ge=0, le=_LARGEST)

    def _weighted(self) -> tuple[Sequence[float], Sequence[float]]:
        return [self.value], [1.0]

    def sampler(self, random: Random) -> Sampler:
        value = self.value
        return lambda: value


class Uniform(_Continuous):
    """Any value between two bounds."""

    dist: Literal["uniform"] = "uniform"
    low: float = setting(..., "The lower bound", ge=0)
    high: float = setting(..., "The upper bound", le=_LARGEST)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        _check_order(self.low, self.high)
        return self

    def sampler(self, random: Random) -> Sampler:
        low, width, draw = self.low, self.high - self.low, random.random
        return lambda: low + width * draw()

    def moment(self, order: int) -> float:
        power = order + 1
        return (self.high**power - self.low**power) / (power * (self.high - self.low))

    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def exceeded(self, probability: float) -> float:
        return self.high - probability * (self.high - self.low)


class Exponential(_Continuous):
    """Memoryless."""

    dist: Literal["exponential"] = "exponential"
    mean: float = setting(..., "The mean", gt=0, le=_LARGEST)

    def sampler(self, random: Random) -> Sampler:
        mean, draw, log = self.mean, random.random, math.log
        return lambda: -mean * log(1.0 - draw())

    def moment(self, order: int) -> float:
        return math.factorial(order) * self.mean**order

    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    def exceeded(self, probability: float) -> float:
        return -self.mean * math.log(probability)


class Lognormal(_Continuous):
    """Heavy-tailed, with a normally distributed logarithm."""

    dist: Literal["lognormal"] = "lognormal"
    mean: float = setting(..., "The mean of the values, not of their logarithms", gt=0, le=_LARGEST)
    sigma: float = setting(1.0, "The standard deviation of the logarithm", gt=0, le=10)

    def sampler(self, random: Random) -> Sampler:
        sigma, centre = self.sigma, math.log(self.mean) - self.sigma**2 / 2
        return lambda: random.lognormvariate(centre, sigma)

    def moment(self, order: int) -> float:
        return self.mean**order * math.exp(order * (order - 1) * self.sigma**2 / 2)

    def bounds(self) -> tuple[float, float]:
        return 0.0, math.inf

    def exceeded(self, probability: float) -> float:
        from statistics import NormalDist

        deviations = -NormalDist().inv_cdf(probability)
        return self.mean * math.exp(self.sigma * (deviations - self.sigma / 2))


class Pareto(_Continuous):
    """Heavy-tailed: P(X > x) = (low / x) ** alpha."""

    dist: Literal["pareto"] = "pareto"
    low: float = setting(..., "The smallest value", gt=0, le=_LARGEST)
    alpha: float = setting(..., "The tail index; the lower, the heavier the tail")

    @model_validator(mode="after")
    def _finite_mean(self) -> Self:
        if self.alpha <= 1:
            raise key_error("alpha", "should be above 1, or the mean is infinite")
        return self

    def sampler(self, random: Random) -> Sampler:
        low, exponent, draw = self.low, -1 / self.alpha, random.random
        return lambda: low * (1.0 - draw()) ** exponent

    def moment(self, order: int) -> float:
        if order >= self.alpha:
            return math.inf
        return self.alpha * self.low**order / (self.alpha - order)

    def bounds(self) -> tuple[float, float]:
        return self.low, math.inf

    def exceeded(self, probability: float) -> float:
        return self.low * math.pow(probability, -1 / self.alpha)


class TruncatedPareto(_Continuous):
    """A Pareto distribution without its values above `high`."""

    dist: Literal["truncated-pareto"] = "truncated-pareto"
    low: float = setting(..., "The smallest value", ge=1 / _LARGEST)
    high: float = setting(..., "The largest value", le=_LARGEST)
    alpha: float = setting(..., "The tail index", ge=0.001)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        _check_order(self.low, self.high)
        return self

    def _kept(self, alpha: float) -> float:
        """1 - (low / high) ** alpha, which for `self.alpha` is the mass below `high`."""
        return -math.expm1(alpha * math.log(self.low / self.high))

    def sampler(self, random: Random) -> Sampler:
        low, kept, exponent, draw = self.low, self._kept(self.alpha), -1 / self.alpha, random.random
        return lambda: low * (1.0 - kept * draw()) ** exponent

    def moment(self, order: int) -> float:
        excess = self.alpha - order
        integral = self._kept(excess) / excess if excess else math.log(self.high / self.low)
        return self.alpha * self.low**order * integral / self._kept(self.alpha)

    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def exceeded(self, probability: float) -> float:
        kept = self._kept(self.alpha)
        return self.low * math.pow(1 - kept + kept * probability, -1 / self.alpha)


class Choice(_Discrete):
    """One of a list of values. A plain list means this, with equal weights."""

    dist: Literal["choice"] = "choice"
    values: list[float] = setting(..., "The values", min_length=1)
    weights: list[float] | None = setting(None, "How often each comes, relative to the others")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if min(self.values) < 0 or max(self.values) > _LARGEST:
            raise key_error("values", f"may not be negative, or above {_LARGEST:g}")
        if self.weights is not None:
            if len(self.weights) != len(self.values):
                raise key_error("weights", f"should have {len(self.values)} entries, as values has")
            if min(self.weights) < 0 or not 0 < sum(self.weights) < math.inf:
                raise key_error("weights", "may not be negative, all zero, or too large to add up")
        return self

    def _weighted(self) -> tuple[Sequence[float], Sequence[float]]:
        return self.values, self.weights or [1.0] * len(self.values)


class DiscreteUniform(_Discrete):
    """Any whole number from `low` to `high`, both included."""

    dist: Literal["discrete-uniform"] = "discrete-uniform"
    low: int = setting(..., "The smallest value", ge=0)
    high: int = setting(..., "The largest value", le=_MOST_VALUES)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        _check_order(self.low, self.high, may_equal=True)
        return self

    def _weighted(self) -> tuple[Sequence[float], Sequence[float]]:
        return range(self.low, self.high + 1), [1.0] * (self.high + 1 - self.low)

    def sampler(self, random: Random) -> Sampler:
        low, count, draw = self.low, self.high + 1 - self.low, random.random
        return lambda: low + int(count * draw())


class Zipf(_Discrete):
    """Whole numbers from `low` to `high`, with P(i) in proportion to i ** -exponent."""

    dist: Literal["zipf"] = "zipf"
    low: int = setting(1, "The smallest value", ge=1)
    high: int = setting(..., "The largest value", le=_MOST_VALUES)
    exponent: float = setting(1.0, "The higher, the rarer large values are", ge=0)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        _check_order(self.low, self.high, may_equal=True)
        return self

    def _weighted(self) -> tuple[Sequence[float], Sequence[float]]:
        values = range(self.low, self.high + 1)
        return values, [(self.low / value) ** self.exponent for value in values]


_DOLLY_WEIGHTS = (0.23, 0.14, 0.09, 0.03, 0.08, 0.1, 0.04, 0.14, 0.12, 0.021, 0.007, 0.002)
"""Of the slowdowns 1 to 12, as in the code of Aktas and Soljanin (arXiv:1906.05345)."""
_DOLLY_JITTER = 0.01


class Dolly(Distribution):
    """Measured task slowdowns of 1 to 12, each plus up to 0.01 so that none tie."""

    dist: Literal["dolly"] = "dolly"

    def sampler(self, random: Random) -> Sampler:
        ends, draw = list(accumulate(_DOLLY_WEIGHTS))[:-1], random.random
        return lambda: 1 + bisect_right(ends, draw()) + _DOLLY_JITTER * draw()

    def moment(self, order: int) -> float:
        return sum(
            weight * Uniform(low=step, high=step + _DOLLY_JITTER).moment(order)
            for step, weight in enumerate(_DOLLY_WEIGHTS, 1)
        )

    def bounds(self) -> tuple[float, float]:
        return 1.0, len(_DOLLY_WEIGHTS) + _DOLLY_JITTER

    def points(self, count: int = 4096) -> Points:
        parts = max(1, count // len(_DOLLY_WEIGHTS))
        return [
            (step + _DOLLY_JITTER * (part + 0.5) / parts, weight / parts)
            for step, weight in enumerate(_DOLLY_WEIGHTS, 1)
            for part in range(parts)
        ]


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    "fixed": Fixed,
    "uniform": Uniform,
    "exponential": Exponential,
    "lognormal": Lognormal,
    "pareto": Pareto,
    "truncated-pareto": TruncatedPareto,
    "choice": Choice,
    "discrete-uniform": DiscreteUniform,
    "zipf": Zipf,
    "dolly": Dolly,
}


def _check_order(low: float, high: float, *, may_equal: bool = False) -> None:
    if high < low or (high == low and not may_equal):
        raise key_error(
            "high", f"should be {'at least' if may_equal else 'above'} low, which is {low:g}"
        )


def as_distribution(given: Any) -> Distribution:
    """From a number, a list, a table, or the name of a distribution that needs no keys."""
    if isinstance(given, Distribution):
        return given
    if isinstance(given, list):
        return Choice(values=given)
    if isinstance(given, int | float):
        return Fixed(value=given)
    if isinstance(given, str) and given in DISTRIBUTIONS:
        given = {"dist": given}
    if not isinstance(given, dict) or "dist" not in given:
        raise ValueError(
            f"should be a number, a list, or a table whose dist is one of"
            f" {', '.join(DISTRIBUTIONS)}, not {excerpt(given)}"
        )
    name = str(given["dist"])
    if name not in DISTRIBUTIONS:
        raise key_error(
            "dist", f"unknown distribution {excerpt(name)}; {suggest(name, DISTRIBUTIONS)}"
        )
    return DISTRIBUTIONS[name].model_validate(given)


AnyDistribution = Annotated[Distribution, BeforeValidator(as_distribution), AS_ITS_OWN_CLASS]
"""The type of a params key that holds a distribution."""
