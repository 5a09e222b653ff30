"""The exact Hessian at a minimum: saddles, uncertainties and whitened coordinates."""

from functools import cached_property

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.minimize.problems import Minima
from hepfit.minimize.steps import FLOOR, damped, equilibrated, metric
from hepfit.model.arrow import Arrow
from hepfit.model.likelihood import Likelihood, Point

# A parameter whose variance correlations inflate by more than this is not determined at all.
DEGENERATE = 1e11
# A wall is this many times as stiff as its bin would be without it. A barrier's own stiffness has
# no limit, and would leave no digits for the directions along the wall.
WALL = 1e7


class Curvature:
    """The Hessian of one fit, over the parameters that are neither fixed nor on a bound."""

    def __init__(self, likelihood: Likelihood, minimum: Minima) -> None:
        self.point = Point(likelihood, minimum.theta, minimum.barrier, minimum.auxiliary)
        walled = minimum.barrier > minimum.counts
        self.weight = self.point.ratio / self.point.positive_rates * ~walled
        self.hessian, self.slope = self.point.hessian(self.weight), self.point.gradient[:, 0]
        theta, lower, upper = minimum.theta[:, 0], minimum.lower[:, 0], minimum.upper[:, 0]
        self.fixed: Bools = lower == upper
        # Within a thousandth of its own width, a bound that the gradient presses on is reached.
        room = np.minimum(theta - lower, upper - theta)
        width = 1 / (abs(minimum.gradient[:, 0]) + abs(self.hessian.diagonal()) ** 0.5 + 1e-30)
        pressed = abs(minimum.gradient[:, 0]) * width > 1e-3
        self.at_bound: Bools = ~self.fixed & ((room == 0) | (pressed & (room < 1e-3 * width)))
        if walled.any():
            self._add_walls(walled[:, 0].nonzero()[0])
        self.held = self.fixed | self.at_bound
        self.scaled, self.scale = self._without(self.hessian, self.held)

    def _add_walls(self, bins: Ints) -> None:
        """Stiffen the bins that a barrier holds. A parameter that meets one alone is on a bound."""
        point, units = self.point, np.zeros_like(self.weight)
        self.slope = self.slope.copy()
        stiffness = np.maximum(abs(self.hessian.diagonal()), metric(point)[:, 0])
        for index in bins:
            units[:, 0] = np.arange(len(units)) == index
            slopes = point.rates.jacobian.pull_back(units)[:, 0]
            variances = slopes**2 / stiffness * ~(self.fixed | self.at_bound)
            barrier = float(point.ratio[index, 0] / point.positive_rates[index, 0])
            total, main = variances.sum(), variances.argmax()
            if barrier * total > WALL / 10 and variances[main] > total * (1 - 1 / WALL):
                self.at_bound[main] = True
                self.slope[main] += slopes[main] * point.ratio[index, 0]
            else:
                self.weight[index] = min(barrier, WALL / (total + FLOOR))
        self.hessian = point.hessian(self.weight)

    @staticmethod
    def _without(hessian: Arrow, held: Bools) -> tuple[Arrow, Floats]:
        return equilibrated(hessian, np.where(held, np.inf, 0.0), ridge=1e-13)

    def downhill(self) -> Floats | None:
        """Return a way off a saddle point, or None at a minimum."""
        if self.scaled.positive_definite:
            return None
        direction: Floats = self.scaled.lowest_direction() * self.scale
        # Go about half a standard deviation of the constraints, if the direction involves any.
        length = np.sqrt(self.point.penalty_bend[:, 0] @ direction**2)
        return direction / max(2 * length, 0.05)

    def whitened(self, most: int) -> Floats:
        """Return directions (parameters, n) along which the Hessian is the unit matrix.

        They span the Newton step and the first `most` floating parameters, with each of the
        others following its conditional minimum to first order.
        """
        chosen = (~self.held).nonzero()[0][:most]
        targets = np.zeros((len(self.scale), len(chosen) + 1))
        targets[chosen, np.arange(len(chosen))] = 1.0
        rest = self.point.gradient[:, 0] * self.scale
        rest[chosen] = 0.0
        targets[:, -1] = rest / (np.linalg.norm(rest) or 1.0)
        softness = self.point.penalty_bend[:, 0] * self.scale**2
        if not (definite := damped(self.scaled, softness)):
            return targets[:, :0]
        directions = definite.solve(targets)
        values, vectors = np.linalg.eigh(np.nan_to_num(targets.T @ directions))
        keep = (values > 1e-6) & (values < DEGENERATE)
        result: Floats = self.scale[:, None] * directions @ (vectors[:, keep] / values[keep] ** 0.5)
        return result

    @cached_property
    def determined(self) -> tuple[Arrow, Floats, Floats, Bools]:
        """The Hessian without its flat directions, its scale and inverse's diagonal, and the
        parameters that take part in those directions."""
        flat = np.zeros_like(self.held)
        if self.scaled.positive_definite:
            inflation = self.scaled.inverse_diagonal()
            if inflation.max() < 1e4 and (self.hessian.diagonal()[~self.held] > 1e-28).all():
                return self.scaled, self.scale, inflation, flat
        # Convergence noise blurs a flat direction in the Hessian, but not in the information.
        point, held = self.point, self.held.copy()
        information = point.rates.hessian(0 * point.ratio, self.weight)
        information.add_to_diagonal(point.penalty_bend[:, 0])
        flat = ~held & (information.diagonal() < 1e-28)
        held |= flat
        while (
            loose := abs(self._without(information, held)[0].inverse_diagonal()) > DEGENERATE
        ).any():
            flat |= loose
            held[loose.nonzero()[0][-1]] = True
        scaled, scale = self._without(self.hessian, held)
        return scaled, scale, scaled.inverse_diagonal(), flat

    @property
    def undetermined(self) -> Bools:
        """The floating parameters that have no uncertainty: the likelihood is flat along them."""
        scaled, _, _, flat = self.determined
        return flat if scaled.positive_definite else ~self.held

    def uncertainties(self) -> Floats:
        """Return standard deviations: 0 if fixed, NaN if undetermined, one-sided on a bound."""
        scaled, scale, inflation, _ = self.determined
        sigma: Floats = scale * np.sqrt(abs(inflation))
        if len(bound := self.at_bound.nonzero()[0]):
            # Solve g·d + h·d²/2 = 1/2, where h is the curvature with the others profiled.
            columns = self.hessian.columns(bound) * scale[:, None]
            bend = self.hessian.diagonal()[bound] - (columns * scaled.solve(columns)).sum(axis=0)
            slope = abs(self.slope[bound])
            steepness = slope + np.sqrt(slope**2 + np.maximum(bend, 0))
            sigma[bound] = 1 / np.where(steepness > 1e-14, steepness, np.nan)
        sigma[self.undetermined] = np.nan
        return sigma

    def covariance(self, local: bool) -> Floats:
        """Return the covariance of the shared parameters, and of the local ones if asked."""
        scaled, scale, _, _ = self.determined
        inverse = scaled.inverse(local)
        scale = scale[: len(inverse)]
        return inverse * scale * scale[:, None]
