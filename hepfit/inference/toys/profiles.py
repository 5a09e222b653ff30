"""The profile likelihood of each of many toys at many values of μ, from a few fits each.

A toy is fitted freely and at the outermost μ. A fit with μ held also gives the profile's slope, so
the values between two *knots* follow by interpolation. Where that is in doubt, a knot is added.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepfit.arrays import Batch, Bools, Floats, Ints
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.fits import TIE
from hepfit.minimize import TOY, Minima, Policy
from hepfit.model.likelihood import Data


@dataclass(frozen=True)
class Care:
    """How exactly profiles are found."""

    policy: Policy
    interpolation: float  # the estimated error that is allowed in √(−2 ln λ); it overstates
    ties: bool = True  # whether toys can lie so close to the data that both must err alike


# With many events, errors of either sign average out. On published models they leave about 0.01σ.
MANY_EVENTS = Care(replace(TOY, tolerance=3e-3), 0.15, ties=False)
# With few, many toys have the counts of the data, and only their auxiliary data set them apart.
FEW_EVENTS = Care(TOY, 0.03)
# Toys of whole counts can equal the data, and must then tie with them. A slope is only as exact as
# the square root of a fit's tolerance. Such toys repeat, which pays for the care.
DISCRETE = Care(replace(TOY, tolerance=1e-9), 0.002)
# Slopes cannot show a profile that departs from a parabola alike at both ends. So knots are never
# further apart than this in √(−2 ln λ), until the profile is far beyond any usual cut.
LONGEST, FAR_OUT = 2.5, 1.5
# A knot that cuts a longer stretch lies this far along the chord of its roots. They rise faster at
# first, so it lands between those two numbers, and neither part needs another.
STRIDE = 1.25
# A profile can have a second dip, where a signal stands in for a background. About so many toys of
# a block are tried for one, but no more than one in so many. A mean gain in −ln L of less than
# this moves a p-value by about a percent.
TRIALS, SPARSEST_TRIALS, MATTERS = 64, 6, 0.01


@dataclass
class Knots(Batch):
    """Points on the profiles of toys."""

    toy: Ints
    mu: Floats
    value: Floats  # −2 ln L less a constant; NaN where the fit failed
    slope: Floats
    theta: Floats

    @classmethod
    def of(cls, fitter: Fitter, toy: Ints, minima: Minima) -> Self:
        value = np.where(minima.converged, 2 * minima.value, np.nan)
        slope = 2 * minima.gradient[fitter.index]
        return cls(toy, minima.theta[fitter.index], value, slope, minima.theta)


@dataclass(frozen=True)
class Profiler:
    """Finds √(−2 ln λ), with the sign of μ − μ̂, at the rising `nodes`.

    With a `side` of ±1, roots of the other sign are 0, which spares their fits.
    """

    fitter: Fitter
    nodes: Floats
    path: Floats  # (parameters, nodes): a typical fit at each node, along which starts are moved
    side: int
    care: Care

    def roots(self, toys: Data, start: Floats, other_start: Floats | None = None) -> Floats:
        """Return the roots as (nodes, toys), with NaN where a fit failed.

        The `other_start` of each toy lies towards the other end of the range of μ.
        """
        roots, lowest, missed = self._profiles(toys, self._free(toys, start, other_start))
        # A knot below the free fit shows a minimum that this had missed.
        if len(rows := missed.nonzero()[0]):
            again = toys.take(rows)
            roots[:, rows] = self._profiles(again, self._free(again, lowest[:, rows], None))[0]
        return roots

    def _free(self, toys: Data, start: Floats, other_start: Floats | None) -> Minima:
        """Fit freely. If the other start gains enough on a few toys, all of them get it."""
        fitter, policy = self.fitter, self.care.policy
        free = fitter.nearest(fitter.fits(toys, start), policy)
        if other_start is not None:
            is_tried = np.arange(len(toys)) % max(len(toys) // TRIALS, SPARSEST_TRIALS) == 0
            for rows in (is_tried.nonzero()[0], (~is_tried).nonzero()[0]):
                before = free.value[rows]
                fitter.minimizer.retry(free, rows, other_start[:, rows], policy)
                gains = np.subtract(
                    before, free.value[rows], out=np.zeros(len(rows)), where=before < np.inf
                )
                if gains.sum() <= MATTERS * len(rows):
                    break
        return free

    def _profiles(self, toys: Data, free: Minima) -> tuple[Floats, Floats, Bools]:
        """Return the roots, each toy's lowest knot, and whether that is not its free fit."""
        fitter, nodes = self.fitter, self.nodes
        best = Knots.of(fitter, np.arange(len(toys)), free)
        values = np.tile(best.value, (len(nodes), 1))
        lowest = best.theta.copy()

        def fit(toy: Ints, node: Ints, start: Floats) -> Knots:
            held = fitter.fits(toys.take(toy), start, nodes[node])
            knots = Knots.of(fitter, toy, fitter.nearest(held, self.care.policy))
            lower = knots.value < np.fmin.reduce(values[:, toy], axis=0)
            lowest[:, toy[lower]] = knots.theta[:, lower]
            values[node, toy] = knots.value
            return knots

        inner, ends = self._outward(best)
        if len(inner):
            outer = fit(inner.toy, ends, self._moved(inner, ends))
        while len(inner):
            between = (nodes[:, None] - inner.mu) * (outer.mu - nodes[:, None]) > 0
            smooth = _error(inner, outer, best.value[inner.toy]) <= self.care.interpolation
            smooth &= ~_too_long(inner, outer, best.value[inner.toy])
            node, pair = (between & smooth).nonzero()
            values[node, inner.toy[pair]] = _interpolated(inner, outer, pair, nodes[node])
            # Between two fits that failed, others would too.
            hopeless = np.isnan(inner.value) & np.isnan(outer.value)
            node, pair = (between & hopeless).nonzero()
            values[node, inner.toy[pair]] = np.nan
            if not len(rough := (between.any(axis=0) & ~smooth & ~hopeless).nonzero()[0]):
                break
            inner, outer = inner.take(rough), outer.take(rough)
            off_target = abs(nodes[:, None] - _split(inner, outer, best.value[inner.toy]))
            node = np.where(between[:, rough], off_target, np.inf).argmin(axis=0)
            middle = fit(inner.toy, node, self._between(inner, outer, node))
            inner, outer = Knots.join([inner, middle]), Knots.join([middle, outer])
        ratios = values - best.value
        roots = np.copysign(np.sqrt(np.maximum(ratios, 0.0)), nodes[:, None] - best.mu)
        return roots, lowest, (ratios < -TIE).any(axis=0) & (lowest != best.theta).any(axis=0)

    def _outward(self, best: Knots) -> tuple[Knots, Ints]:
        """Return the free fits, once for each end of the nodes that needs a fit, and those ends."""
        converged = np.isfinite(best.value)
        down = converged & (best.mu > self.nodes[0]) & (self.side <= 0)
        up = converged & (best.mu < self.nodes[-1]) & (self.side >= 0)
        ends = np.repeat([0, len(self.nodes) - 1], [down.sum(), up.sum()])
        return best.take(np.concatenate([down.nonzero()[0], up.nonzero()[0]])), ends

    def _moved(self, knots: Knots, node: Ints) -> Floats:
        """Return starts at some nodes: the knots, moved as far as the typical fit moves."""
        here = abs(self.nodes[:, None] - knots.mu).argmin(axis=0)
        return knots.theta + self.path[:, node] - self.path[:, here]

    def _between(self, inner: Knots, outer: Knots, node: Ints) -> Floats:
        """Return starts at nodes between two knots, where the nearer knot counts for more."""
        share = (self.nodes[node] - inner.mu) / (outer.mu - inner.mu)
        share = np.where(np.isnan(outer.value), 0.0, np.where(np.isnan(inner.value), 1.0, share))
        return (1 - share) * self._moved(inner, node) + share * self._moved(outer, node)


def _curvatures(inner: Knots, outer: Knots) -> tuple[Floats, Floats]:
    """Return how far each end's tangent departs from the chord. For a parabola they are equal."""
    width, rise = outer.mu - inner.mu, outer.value - inner.value
    return rise - inner.slope * width, outer.slope * width - rise


def _interpolated(inner: Knots, outer: Knots, pair: Ints, mu: Floats) -> Floats:
    """Return the profile at each μ, from the values and slopes of the `pair` of knots about it.

    A cubic Hermite spline takes the arithmetic mean of two curvatures. The harmonic mean (Gregory
    and Delbourgo's rational spline) keeps a convex profile convex, and is all but exact for the
    logarithm of a Poisson count. It needs curvatures of one sign.
    """
    first, second = (curvature[pair] for curvature in _curvatures(inner, outer))
    t = (mu - inner.mu[pair]) / (outer.mu - inner.mu)[pair]
    curvature = (1 - t) * first + t * second
    np.divide(first * second, t * first + (1 - t) * second, out=curvature, where=first * second > 0)
    return (1 - t) * inner.value[pair] + t * outer.value[pair] - t * (1 - t) * curvature


def _roots(inner: Knots, outer: Knots, minimum: Floats) -> Floats:
    return np.sqrt(np.maximum(np.array([inner.value, outer.value]) - minimum, 0.0))


def _too_long(inner: Knots, outer: Knots, minimum: Floats) -> Bools:
    near, far = _roots(inner, outer, minimum)
    return np.asarray((near < FAR_OUT) & (far - near > LONGEST))


def _split(inner: Knots, outer: Knots, minimum: Floats) -> Floats:
    """Return the μ of a new knot: halfway, or nearer if the first half would still be too long."""
    near, far = _roots(inner, outer, minimum)
    share = STRIDE / np.fmax(far - near, 2 * STRIDE)
    return np.asarray(inner.mu + np.where(near < FAR_OUT, share, 0.5) * (outer.mu - inner.mu))


def _error(inner: Knots, outer: Knots, minimum: Floats) -> Floats:
    """Estimate the error of an interpolated root, by how far the two splines differ halfway."""
    with np.errstate(all="ignore"):
        first, second = _curvatures(inner, outer)
        difference = (first - second) ** 2 / (8 * (abs(first) + abs(second)) + TIE)
        halfway = (inner.value + outer.value) / 2 - (first + second) / 8 - minimum
        return np.asarray(difference / (2 * np.sqrt(np.maximum(halfway, 1.0))))
