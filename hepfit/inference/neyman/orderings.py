"""The rules that choose which outcomes each μ accepts."""

import math
from typing import Protocol

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.neyman.family import Family

Region = list[tuple[float, float]]

# These quantiles tell whether the outcomes rise with μ. An infinite one counts as this large.
LEVELS, LARGEST = (0.01, 0.5, 0.99), 1e300
# Numbers that agree to so many decimals differ only by rounding.
DECIMALS = 9


class Ordering(Protocol):
    def ceilings(self, mu: Floats) -> Floats:
        """Return the highest p-value of the observation between each μ and the next."""

    def regions(self, mu: Floats) -> list[Region]:
        """Return the ranges of outcomes that each μ accepts, well enough for a picture."""


def higher(values: Floats) -> Floats:
    """Return the higher of each value and the next."""
    return np.fmax(values[:-1], values[1:])


class Central:
    """Leave out at most α/2 in each tail."""

    def __init__(self, family: Family, alpha: float) -> None:
        self.family, self.alpha = family, alpha

    def ceilings(self, mu: Floats) -> Floats:
        frozen, x = self.family.at(mu), np.full(len(mu), self.family.observed)
        return 2 * np.minimum(higher(frozen.cdf(x)), higher(frozen.sf(x - self.family.step)))

    def regions(self, mu: Floats) -> list[Region]:
        edges = (self.family.quantile(p, mu) for p in (self.alpha / 2, 1 - self.alpha / 2))
        return [[(start, stop)] for start, stop in zip(*edges, strict=True)]


class Upper:
    """Leave out at most α in the tail that speaks for a smaller μ."""

    def __init__(self, family: Family, alpha: float) -> None:
        self.family, self.alpha = family, alpha
        mu = family.within(family.estimate + family.width * np.array([-1.0, 1.0]))[[0, -1]]
        shifts = np.diff(np.minimum([family.quantile(p, mu) for p in LEVELS], LARGEST))
        self.rising = shifts.sum() >= -(10**-DECIMALS) * abs(shifts).sum()
        # Outcomes up to this one, on the side of small μ, rank alike.
        self.floor = -math.inf if self.rising else math.inf

    def ceilings(self, mu: Floats) -> Floats:
        frozen, x = self.family.at(mu), np.full(len(mu), self.family.observed)
        if self.rising:
            return higher(frozen.cdf(x.clip(min=self.floor)))
        return higher(frozen.sf(x.clip(max=self.floor) - self.family.step))

    def regions(self, mu: Floats) -> list[Region]:
        edges = self.family.quantile(self.alpha if self.rising else 1 - self.alpha, mu)
        if self.rising:
            return [[(x if x > self.floor else -math.inf, math.inf)] for x in edges]
        return [[(-math.inf, x if x < self.floor else math.inf)] for x in edges]


class Ciampolillo(Upper):
    """Rank by an estimate of μ that stops at the bound, as max(0, n − b) does."""

    def __init__(self, family: Family, alpha: float) -> None:
        super().__init__(family, alpha)
        if math.isfinite(family.lowest):
            frozen = family.at(np.array(family.lowest))
            self.floor = float(mean if np.isfinite(mean := frozen.mean()) else frozen.median())
        if family.discrete and math.isfinite(self.floor):
            self.floor = (math.floor if self.rising else math.ceil)(round(self.floor, DECIMALS))
