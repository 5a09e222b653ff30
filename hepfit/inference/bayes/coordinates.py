"""Coordinates without bounds, in which the posterior is close to a unit Gaussian.

The first, u, is the normal score of μ under an approximate posterior, the *guide*. That takes care
of μ's bounds, of its prior and of its tails. Each nuisance parameter θ is a function of an
unbounded x, which `frames.py` then centres and whitens.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from hepfit.arrays import Floats, Ints
from hepfit.inference.bayes.density import TINY, Density

# The guide holds 1e-15 of its probability beyond this score, which is all that floats resolve.
FARTHEST_SCORE = 8.0
SCORES = np.linspace(-FARTHEST_SCORE, FARTHEST_SCORE, 3201)
# A bound further than this many standard deviations is so seldom met that it stays a wall.
NEAR_BOUND = 4.5
# A bound is rounded off over this many standard deviations. Less would need shorter steps.
ROUNDING = 1.5
# Past this, e^−x is lost in the rounding of 1 + e^−x.
LINEAR_BEYOND = 40.0
# However flat a map is at some point, its exponential tail holds x within this many of its scales.
TAIL_SCALES = 3


def from_scores(guide: Density, u: Floats) -> Floats:
    """Return the μ that has each normal score."""
    below, above = guide.below.clip(0, 1), guide.above.clip(0, 1)
    scores = np.where(below < above, ndtri(below), -ndtri(above))
    finite = FARTHEST_SCORE + 2  # the two ends have infinite scores
    return np.interp(u, scores.clip(-finite, finite), guide.edges)


class Table:
    """Functions of u, from their values (functions, points) at SCORES."""

    def __init__(self, values: Floats) -> None:
        self.table = np.array([values, np.gradient(values, SCORES, axis=1)])

    def __call__(self, u: Floats) -> Floats:
        """Return the functions and their derivatives, as (2, functions, *u.shape)."""
        place = np.interp(np.nan_to_num(u), SCORES, np.arange(len(SCORES)))
        left = np.minimum(place.astype(int), len(SCORES) - 2)
        start, end = self.table[..., left], self.table[..., left + 1]
        result: Floats = start + (place - left) * (end - start)
        return result


class Mapped(NamedTuple):
    """The image of x, as (parameters, points)."""

    theta: Floats
    slope: Floats  # dθ/dx
    log_weight: Floats  # (points,): what the map adds to the log density; at least Σ ln dθ/dx
    log_weight_slope: Floats  # its derivative by x


@dataclass(frozen=True)
class SoftBounds:
    """A map that is the identity far from the bounds, and exponential near them."""

    rows: Ints  # the parameters that have a bound near
    bounds: Floats  # (2, rows, 1); a far bound is at infinity
    scale: Floats  # (rows, 1)

    @classmethod
    def along(cls, path: Floats, widths: Floats, bounds: Floats, skipped: Ints) -> Self:
        """Round off the bounds that some points (parameters, n) with these widths come near."""
        near = np.asarray((abs(bounds - path) < NEAR_BOUND * widths).any(axis=2, keepdims=True))
        near[:, skipped] = False
        rows = np.flatnonzero(near[0] | near[1])
        bounds = np.where(near, bounds, np.array([-np.inf, np.inf])[:, None, None])
        return cls(rows, bounds[:, rows], ROUNDING * np.median(widths, axis=1, keepdims=True)[rows])

    def __call__(self, x: Floats) -> Mapped:
        """θ = x + scale × (softplus((lower − x)/scale) − softplus((x − upper)/scale))."""
        lower, upper = self.bounds
        beyond = np.array([lower - x, x - upper]) / self.scale
        rounding = np.log1p(np.exp(-abs(beyond)))
        theta = x.clip(lower, upper) + self.scale * (rounding[0] - rounding[1])
        # The slope is a constant times one logistic function for each bound.
        logs = -np.maximum(beyond, 0.0) - rounding
        above_lower, below_upper = np.exp(logs)
        slope = above_lower * below_upper * -np.expm1((lower - upper) / self.scale)
        return Mapped(theta, slope, logs.sum(axis=(0, 1)), (below_upper - above_lower) / self.scale)

    def inverse(self, theta: Floats) -> Floats:
        """Return the x of points, each first moved half a standard deviation inside the bounds."""
        (lower, upper), margin = self.bounds, self.scale / ROUNDING / 2
        theta = theta.clip(lower + margin, upper - margin)
        logs = np.log(-np.expm1(np.minimum([lower - theta, theta - upper], -TINY) / self.scale))
        x: Floats = theta + self.scale * (logs[0] - logs[1])
        return x


@dataclass(frozen=True)
class GammaTails:
    """A map for gamma priors of small shape a, which are steep or infinite where they start.

    θ − zero = −scale × ln(1 − L^p), with the logistic function L of x/scale and p = max(1, 1/a).
    That is the quantile function of the generalised exponential distribution, which is close to
    the gamma (Gupta and Kundu, Aust. N. Z. J. Stat. 41, 173), so x is about logistic whatever the
    shape. The weight includes the prior's (θ − zero)^(a − 1), which stays exact where θ underflows.
    """

    rows: Ints
    zero: Floats  # (rows, 1)
    shape: Floats  # (rows, 1), or one column for each point
    scale: Floats  # (rows, 1)

    def __call__(self, x: Floats) -> Mapped:
        power, excess = np.maximum(1 / self.shape, 1.0), self.shape - 1
        t = np.minimum(x / self.scale, LINEAR_BEYOND)
        log_logistic = -np.logaddexp(0.0, -t)
        log_level, log_rest = power * log_logistic, log_logistic - t  # ln L^p and ln(1 − L)
        level = np.exp(log_level)
        survival = -np.expm1(log_level)
        # −ln(1 − L^p), in the form that is precise on each side
        curved = np.where(level < 0.5, -np.log1p(-np.minimum(level, 0.5)), -np.log(survival))
        distance = curved + (x / self.scale - t)
        ratio = np.where(level > TINY, distance / np.maximum(level, TINY), 1.0)
        growth = power * np.exp(log_rest)  # d ln L^p / dt
        slope = growth * level / survival
        log_weight = (
            self.shape * log_level + excess * np.log(self.scale * ratio) + log_rest + curved
        )
        derivative = excess * growth / (survival * ratio) + growth + slope - np.exp(log_logistic)
        theta = self.zero + self.scale * distance
        return Mapped(theta, slope, log_weight.sum(axis=0), derivative / self.scale)

    def inverse(self, theta: Floats) -> Floats:
        """Return the x of points; −∞ where the prior starts."""
        power = np.maximum(1 / self.shape, 1.0)
        distance = ((theta - self.zero) / self.scale).clip(0)
        curved = np.minimum(distance, LINEAR_BEYOND - np.log(power))
        with np.errstate(divide="ignore"):
            log_level = np.where(curved < 1, np.log(-np.expm1(-curved)), np.log1p(-np.exp(-curved)))
        t = log_level / power - np.log(-np.expm1(log_level / power))
        x: Floats = self.scale * (t + (distance - curved))
        return x


@dataclass(frozen=True)
class Transform:
    """The map from x to all the nuisance parameters. It is the identity outside its parts."""

    parts: tuple[SoftBounds | GammaTails, ...]

    def __call__(self, x: Floats) -> Mapped:
        whole = Mapped(x.copy(), np.ones(x.shape), np.zeros(x.shape[1]), np.zeros(x.shape))
        for part in self.parts:
            if len(rows := part.rows):
                own = part(x[rows])
                whole.theta[rows], whole.slope[rows] = own.theta, own.slope
                whole.log_weight[:] += own.log_weight
                whole.log_weight_slope[rows] = own.log_weight_slope
        return whole

    def inverse(self, theta: Floats) -> Floats:
        x = theta.copy()
        for part in self.parts:
            x[part.rows] = part.inverse(theta[part.rows])
        return x

    def precision(self, precision: Floats, x: Floats) -> Floats:
        """Carry the precision matrix of θ over to x, at one point (parameters, 1)."""
        slope = self(x).slope
        carried: Floats = precision * slope * slope.T
        for part in self.parts:
            carried[part.rows, part.rows] += (TAIL_SCALES * part.scale[:, 0]) ** -2
        return carried
