"""The exact Hessian at a minimum: saddles, uncertainties and whitened coordinates."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.minimize.hessians import equilibrated, made_positive
from hepfit.minimize.problems import Minima, with_choices_held
from hepfit.minimize.steps import natural_metric
from hepfit.model.kernel import LEAST_CURVATURE, Hessian
from hepfit.model.likelihood import Likelihood

# A parameter is on a bound if it is within this share of its width, and if over that width the
# gradient presses on it by as much in −ln L.
ON_BOUND = 1e-3
# A wall is this many times as stiff as its bin would be without it. A barrier's own stiffness has
# no limit, and would leave no digits for the directions along the wall.
WALL_STIFFNESS = 1e7
# A barrier that is at least this stiff, in the same units, holds its bin at 0.
PRESSED_STIFFNESS = 1e6

# Correlations inflate a parameter's variance. Up to the first of these factors the Hessian is
# trusted as it is, and beyond the second the parameter is not determined at all.
WELL_CONDITIONED, DEGENERATE = 1e4, 1e11
# Only rounding is added to a Hessian that gives uncertainties, so that DEGENERATE can show.
ROUNDING_RIDGE = 1e-13
# A parameter with less curvature than this has no effect on the likelihood.
FLAT = 100 * LEAST_CURVATURE

# The way off a saddle goes half a standard deviation of the constraints. If it involves hardly any,
# it goes this many of the parameters' own widths.
SADDLE_STEP, LONGEST_SADDLE_STEP = 0.5, 20.0
# A whitened direction with less variance than this, in units of the widths, repeats the others.
LEAST_VARIANCE = 1e-6


class Determined(NamedTuple):
    """The Hessian without the parameters that are held, nor its flat directions."""

    hessian: Hessian  # in units of `scale`
    scale: Floats  # each parameter's width with all the others held, or 0
    inflation: Floats  # the diagonal of the inverse of `hessian`
    flat: Bools  # the parameters that take part in a flat direction


class Curvature:
    """The Hessian of one fit, over the parameters that are neither fixed nor on a bound."""

    def __init__(self, likelihood: Likelihood, minimum: Minima) -> None:
        minimum = with_choices_held(likelihood, minimum)
        self.point = point = minimum.point(likelihood)
        walled = minimum.barrier > minimum.counts
        self.weight = np.where(walled, 0.0, point.ratio / point.positive_rates)
        self._hessian, self._slope = point.hessian(self.weight), point.gradient[:, 0].copy()
        self.fixed: Bools = minimum.lower[:, 0] == minimum.upper[:, 0]
        self.at_bound: Bools = ~self.fixed & _on_bound(minimum, self._hessian)
        if walled.any():
            self._add_walls(walled[:, 0].nonzero()[0])
        self.held = self.fixed | self.at_bound
        self._scaled, self._scale = _without(self._hessian, self.held)

    def _add_walls(self, bins: Ints) -> None:
        """Stiffen the bins that a barrier holds. A parameter that meets one alone is on a bound."""
        point = self.point
        precision = np.maximum(abs(self._hessian.diagonal()), natural_metric(point)[:, 0])
        for index in bins:
            this_bin = np.zeros_like(self.weight)
            this_bin[index] = 1.0
            slopes = point.rates.jacobian.pull_back(this_bin)[:, 0]
            # What each parameter would add to the variance of this bin's rate.
            variances = np.where(self.fixed | self.at_bound, 0.0, slopes**2 / precision)
            total, main = variances.sum(), variances.argmax()
            barrier = float(point.ratio[index, 0] / point.positive_rates[index, 0])
            alone = variances[main] > total * (1 - 1 / WALL_STIFFNESS)
            if alone and barrier * total > PRESSED_STIFFNESS:
                self.at_bound[main] = True
                self._slope[main] += slopes[main] * point.ratio[index, 0]  # less the barrier's
            else:
                self.weight[index] = min(barrier, WALL_STIFFNESS / (total + LEAST_CURVATURE))
        self._hessian = point.hessian(self.weight)

    def downhill(self) -> Floats | None:
        """Return a way off a saddle point, or None at a minimum."""
        if self._scaled.positive_definite:
            return None
        direction: Floats = self._scaled.lowest_direction() * self._scale
        sigmas = float(np.sqrt(self.point.penalty_curvature[:, 0] @ direction**2))
        return direction / max(sigmas / SADDLE_STEP, 1 / LONGEST_SADDLE_STEP)

    def whitened(self, most: int) -> Floats:
        """Return directions (parameters, n) along which the Hessian is the unit matrix.

        They span the Newton step and the first `most` floating parameters, with each of the
        others following its conditional minimum to first order.
        """
        scale, chosen = self._scale, (~self.held).nonzero()[0][:most]
        targets = np.zeros((len(scale), len(chosen) + 1))
        targets[chosen, np.arange(len(chosen))] = 1.0
        rest = self.point.gradient[:, 0] * scale
        rest[chosen] = 0.0
        targets[:, -1] = rest / (np.linalg.norm(rest) or 1.0)
        positive = made_positive(self._scaled, self.point.penalty_curvature[:, 0] * scale**2)
        if positive is None:
            return targets[:, :0]
        directions = positive.solve(targets)
        variances, axes = np.linalg.eigh(np.nan_to_num(targets.T @ directions))
        kept = (variances > LEAST_VARIANCE) & (variances < DEGENERATE)
        result: Floats = scale[:, None] * directions @ (axes[:, kept] / variances[kept] ** 0.5)
        return result

    @cached_property
    def determined(self) -> Determined:
        """The part of the Hessian that can be inverted."""
        if self._scaled.positive_definite:
            inflation = self._scaled.inverse_diagonal()
            acting = self._hessian.diagonal()[~self.held] > FLAT
            if inflation.max() < WELL_CONDITIONED and acting.all():
                return Determined(self._scaled, self._scale, inflation, np.zeros_like(self.held))
        # Convergence noise blurs a flat direction in the Hessian, but not in the information.
        information = self.point.information(self.weight)
        flat = ~self.held & (information.diagonal() < FLAT)
        held = self.held | flat
        while True:  # hold one parameter of each flat direction
            degenerate = abs(_without(information, held)[0].inverse_diagonal()) > DEGENERATE
            if not degenerate.any():
                break
            flat |= degenerate
            held[degenerate.nonzero()[0][-1]] = True
        scaled, scale = _without(self._hessian, held) if flat.any() else (self._scaled, self._scale)
        return Determined(scaled, scale, scaled.inverse_diagonal(), flat)

    @property
    def undetermined(self) -> Bools:
        """The floating parameters that have no uncertainty: the likelihood is flat along them."""
        return self.determined.flat if self.determined.hessian.positive_definite else ~self.held

    def uncertainties(self) -> Floats:
        """Return standard deviations: 0 if fixed, NaN if undetermined, one-sided on a bound."""
        scaled, scale, inflation, _ = self.determined
        sigma: Floats = scale * np.sqrt(abs(inflation))
        if len(bound := self.at_bound.nonzero()[0]):
            # Solve slope × σ + profiled × σ²/2 = 1/2, with the curvature that profiling leaves.
            columns = self._hessian.columns(bound) * scale[:, None]
            absorbed = (columns * scaled.solve(columns)).sum(axis=0)
            profiled = np.maximum(self._hessian.diagonal()[bound] - absorbed, 0.0)
            slope = abs(self._slope[bound])
            inverse = slope + np.sqrt(slope**2 + profiled)
            sigma[bound] = 1 / np.where(inverse**2 > FLAT, inverse, np.nan)
        sigma[self.undetermined] = np.nan
        return sigma


def _on_bound(minimum: Minima, hessian: Hessian) -> Bools:
    """Return the parameters that lie on a bound, or as near as a fit that presses on it gets."""
    distance = np.minimum(minimum.theta - minimum.lower, minimum.upper - minimum.theta)[:, 0]
    slope = abs(minimum.gradient[:, 0])
    width = 1 / (slope + abs(hessian.diagonal()) ** 0.5 + LEAST_CURVATURE)
    pressed = (slope * width > ON_BOUND) & (distance < ON_BOUND * width)
    result: Bools = (distance == 0) | pressed
    return result


def _without(hessian: Hessian, held: Bools) -> tuple[Hessian, Floats]:
    return equilibrated(hessian, np.where(held, np.inf, 0.0), ROUNDING_RIDGE)
