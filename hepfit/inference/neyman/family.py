"""A family of distributions as a likelihood: its range of μ, and its best fit to any outcome."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from hepfit.arrays import Bools, Floats
from hepfit.errors import InputError

Freeze = Callable[[Any], Any]

# Nothing is known of μ's scale, so searches start from a ladder over all of these.
DECADES = 10.0 ** np.arange(-30, 30.1, 0.5)
# Whole outcomes go this far beyond the observation: if SciPy sums term by term, and otherwise.
FARTHEST_SUMMED, FARTHEST_WHOLE = 1e4, 1e15
# Each zoom cuts both sides of a maximum into this many pieces, so these zooms reach rounding.
PIECES, ZOOMS = 6, 20
# A width below this share of the estimate is only rounding.
ROUNDING = 1e-13
# So many halvings take any bracket to rounding.
HALVINGS = 64
# Trials count as one if they are closer than this share of their distance from 0 or a bound.
CLOSEST = 0.1
# ln L falls by this much at one standard deviation.
ONE_SIGMA_FALL = 0.5


def last(
    holds: Callable[[Floats], Bools], inside: Any, outside: Any, steps: int = HALVINGS
) -> Floats:
    """Return the last point on the way from `inside` to `outside` at which a condition holds."""
    for _ in range(steps):
        middle = np.asarray((inside + outside) / 2)
        good = holds(middle)
        inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
    return np.asarray(inside)


def _ladder(bounds: tuple[float, float]) -> Floats:
    """Return values at all scales from 0 and from each bound."""
    anchors = np.array([0.0, *filter(np.isfinite, bounds)])
    values = np.unique(np.add.outer(anchors, np.r_[-DECADES, 0, DECADES]).clip(*bounds))
    # Between two that nearly coincide, rounding would decide on which side a maximum lies.
    apart = np.diff(values, prepend=-np.inf) > CLOSEST * abs(values[:, None] - anchors).min(axis=1)
    return np.asarray(values[apart])


class Family:
    """The distribution of the observable at each μ, and what one observation says of μ."""

    def __init__(self, freeze: Freeze, observed: float, bounds: tuple[float, float]) -> None:
        self.at, self.observed = freeze, observed
        trials = _ladder(bounds)
        generator = self._generator(trials)
        self.discrete = isinstance(generator, stats.rv_discrete)
        # Where SciPy has no formula, it sums a distribution function term by term.
        summed = self.discrete and "_cdf" not in vars(type(generator))
        self.farthest = np.inf
        if self.discrete:
            self.farthest = 2 * abs(observed) + (FARTHEST_SUMMED if summed else FARTHEST_WHOLE)
        self.step = float(self.discrete)  # between neighbouring outcomes
        self.lowest, self.highest = self._range(trials, bounds)
        self.trials = _ladder((self.lowest, self.highest))
        (self.estimate,), (self.peak,) = self.best(np.array([observed]))
        if self.peak == -np.inf:
            message = f"the family cannot give {observed:g} at any allowed mu"
            if self.discrete and observed % 1 != 0:
                message += "; its outcomes are whole numbers"
            raise InputError(message)
        self.width = self._width()

    def within(self, mu: Floats) -> Floats:
        """Sort values of μ, and bring them into its range."""
        return np.unique(mu.clip(self.lowest, self.highest))

    def log_density(self, x: Floats | float, mu: Floats) -> Floats:
        frozen = self.at(mu)
        x = np.broadcast_arrays(x, mu)[0]
        return np.asarray(np.fmax((frozen.logpmf if self.discrete else frozen.logpdf)(x), -np.inf))

    def quantile(self, probability: float, mu: Floats) -> Floats:
        """Return an outcome for each μ, or the end of the support if that is out of reach."""
        frozen = self.at(mu)
        near = frozen.cdf(np.full(mu.shape, self.farthest)) >= probability
        return np.asarray(frozen.ppf(np.where(near, probability, 1.0)))

    def best(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the μ that is most likely for each outcome, and the log-likelihood there.

        Zooming in needs no derivative, and finds a maximum on a kink or an edge as any other.
        """
        rows, mu = np.arange(len(x)), np.tile(self.trials, (len(x), 1))
        for _ in range(ZOOMS):
            values = self.log_density(x[:, None], mu)
            index = values.argmax(axis=1)
            if (lost := values[rows, index] == -np.inf).any():
                # A narrow likelihood hides between the two trials whose medians enclose x.
                above = self.at(mu[lost]).cdf(np.broadcast_to(x[:, None], mu.shape)[lost]) > 0.5
                index[lost] = (above != above[:, :1]).argmax(axis=1)
            found = mu[rows, index], values[rows, index]
            below, beyond = (mu[rows, (index + side).clip(0, mu.shape[1] - 1)] for side in (-1, 1))
            halves = (
                np.linspace(below, found[0], PIECES + 1)[:-1],
                np.linspace(found[0], beyond, PIECES + 1),
            )
            # At an end of the range one half is empty, and its copies would stall the zoom.
            inner = (below < found[0]) & (found[0] < beyond)
            mu = np.where(
                inner, np.concatenate(halves), np.linspace(below, beyond, 2 * PIECES + 1)
            ).T
        return found

    def _generator(self, trials: Floats) -> Any:
        try:
            generator = self.at(trials).dist
            self.at(trials).support()
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(
                "the family must take a NumPy array of mu and return a frozen distribution, as "
                f"lambda mu: scipy.stats.norm(mu, np.sqrt(mu)) does; it gave: {error}"
            ) from error
        return generator

    def _range(self, trials: Floats, bounds: tuple[float, float]) -> tuple[float, float]:
        """Narrow the bounds to where the distribution exists."""

        def exists(mu: Floats) -> Bools:
            return np.broadcast_to(~np.isnan(self.at(mu).support()[0]), mu.shape)

        if not len(valid := np.flatnonzero(exists(trials))):
            raise InputError(
                f"the parameters are invalid for every mu in [{bounds[0]:g}, {bounds[1]:g}]"
            )
        inside = valid[[0, -1]]
        # An irrational share of each gap is no whole number.
        if not exists(trials[valid[1:]] - np.diff(trials[valid]) / np.pi).all() or len(valid) < 2:
            raise InputError(
                "mu must vary freely, but the family has gaps in it or needs a whole number there; "
                "put mu in another parameter, or keep to one stretch with bounds"
            )
        outside = (inside + np.array([-1, 1])).clip(0, len(trials) - 1)
        edges = last(exists, trials[inside], trials[outside])
        lowest, highest = np.where(inside == outside, bounds, edges)
        return float(lowest), float(highest)

    def _width(self) -> float:
        """Return roughly how far μ moves before the likelihood falls, on its wider side."""
        mu = (self.estimate + np.outer([-1, 1], DECADES)).clip(self.lowest, self.highest)
        fallen = self.log_density(self.observed, mu) < self.peak - ONE_SIGMA_FALL
        widths = [DECADES[side.argmax()] for side in fallen if side.any()]
        width = max(widths, default=0.0)
        return float(width if width > ROUNDING * abs(self.estimate) else abs(self.estimate) or 1.0)
