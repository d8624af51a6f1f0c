"""Probability distributions as params: a number, or a table such as `{dist = "pareto", ...}`."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from random import Random
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from emulator.config.fields import Section, key_error, setting
from emulator.support.errors import excerpt, suggest

Sampler = Callable[[], float]


class Distribution(Section):
    """A distribution of non-negative numbers with a finite mean."""

    @abstractmethod
    def sampler(self, random: Random) -> Sampler:
        """A function that draws one value from `random` on each call."""

    @abstractmethod
    def moment(self, order: int) -> float:
        """E[X^order], which may be infinite above the first order."""


class Fixed(Distribution):
    """Always the same value. A plain number means this."""

    dist: Literal["fixed"] = "fixed"
    value: float = setting(..., "The value", ge=0)

    def sampler(self, random: Random) -> Sampler:
        value = self.value
        return lambda: value

    def moment(self, order: int) -> float:
        return self.value**order


class Uniform(Distribution):
    """Any value between two bounds."""

    dist: Literal["uniform"] = "uniform"
    low: float = setting(..., "The lower bound", ge=0)
    high: float = setting(..., "The upper bound")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high <= self.low:
            raise key_error("high", f"should be above low, which is {self.low:g}")
        return self

    def sampler(self, random: Random) -> Sampler:
        low, width, draw = self.low, self.high - self.low, random.random
        return lambda: low + width * draw()

    def moment(self, order: int) -> float:
        power = order + 1
        return (self.high**power - self.low**power) / (power * (self.high - self.low))


class Exponential(Distribution):
    """Memoryless."""

    dist: Literal["exponential"] = "exponential"
    mean: float = setting(..., "The mean", gt=0)

    def sampler(self, random: Random) -> Sampler:
        mean, draw, log = self.mean, random.random, math.log
        return lambda: -mean * log(1.0 - draw())

    def moment(self, order: int) -> float:
        return math.factorial(order) * self.mean**order


class Lognormal(Distribution):
    """Heavy-tailed, with a normally distributed logarithm."""

    dist: Literal["lognormal"] = "lognormal"
    mean: float = setting(..., "The mean of the values, not of their logarithms", gt=0)
    sigma: float = setting(1.0, "The standard deviation of the logarithm", gt=0, le=10)

    def sampler(self, random: Random) -> Sampler:
        sigma, centre = self.sigma, math.log(self.mean) - self.sigma**2 / 2
        return lambda: random.lognormvariate(centre, sigma)

    def moment(self, order: int) -> float:
        return self.mean**order * math.exp(order * (order - 1) * self.sigma**2 / 2)


class Pareto(Distribution):
    """Heavy-tailed: P(X > x) = (low / x) ** alpha."""

    dist: Literal["pareto"] = "pareto"
    low: float = setting(..., "The smallest value", gt=0)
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


class Choice(Distribution):
    """One of a list of values. A plain list means this, with equal weights."""

    dist: Literal["choice"] = "choice"
    values: list[float] = setting(..., "The values", min_length=1)
    weights: list[float] | None = setting(None, "How often each comes, relative to the others")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if min(self.values) < 0:
            raise key_error("values", "may not be negative")
        if self.weights is not None:
            if len(self.weights) != len(self.values):
                raise key_error("weights", f"should have {len(self.values)} entries, as values has")
            if min(self.weights) < 0 or sum(self.weights) <= 0:
                raise key_error("weights", "may not be negative, or all zero")
        return self

    def _probabilities(self) -> list[float]:
        weights = self.weights or [1.0] * len(self.values)
        total = sum(weights)
        return [weight / total for weight in weights]

    def sampler(self, random: Random) -> Sampler:
        values, draw = self.values, random.random
        bounds = list(accumulate(self._probabilities()))[:-1]
        return lambda: values[bisect_right(bounds, draw())]

    def moment(self, order: int) -> float:
        return sum(p * x**order for p, x in zip(self._probabilities(), self.values, strict=True))


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    "fixed": Fixed,
    "uniform": Uniform,
    "exponential": Exponential,
    "lognormal": Lognormal,
    "pareto": Pareto,
    "choice": Choice,
}


def _distribution(given: Any) -> Distribution:
    if isinstance(given, Distribution):
        return given
    if isinstance(given, list):
        return Choice(values=given)
    if isinstance(given, int | float):
        return Fixed(value=given)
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


AnyDistribution = Annotated[SerializeAsAny[Distribution], BeforeValidator(_distribution)]
"""The type of a params key that holds a distribution."""
