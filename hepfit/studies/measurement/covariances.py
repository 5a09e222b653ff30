"""The covariance of some quantities, and its parts.

The statistical part is what remains when the constrained nuisance parameters keep their fitted
values. The part of a group is what goes when its own do. So no part can exceed the total.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.inference.best_fit import BestFit
from hepfit.model.auxiliary import measured
from hepfit.studies.groups import with_default_groups

# A quantity is level along a flat direction if its slopes cancel there to within this share.
CANCELLED = 1e-4


@dataclass(frozen=True)
class Covariances:
    """Matrices over the quantities, with NaN for one that the data do not determine."""

    total: Floats
    systematic: Floats
    groups: dict[str, Floats]
    undetermined: Bools

    @classmethod
    def of(cls, best: BestFit, indices: Ints, slopes: Floats, groups: Mapping[str, Bools]) -> Self:
        """Propagate to quantities whose `slopes` by the parameters `indices` are its columns."""
        total = _propagated(best, indices, slopes)
        undetermined = _undetermined(best, indices, slopes)
        total[undetermined] = total[:, undetermined] = np.nan

        def part(held: Bools) -> Floats:
            if not held.any():
                return np.where(np.isnan(total), np.nan, 0.0)
            return total - _propagated(best.holding(held), indices, slopes)

        constrained = systematic_parameters(best)
        systematic = part(constrained)
        parts = {
            name: systematic if (held == constrained).all() else part(held)
            for name, held in groups.items()
        }
        return cls(total, systematic, parts, undetermined)

    @property
    def statistical(self) -> Floats:
        return self.total - self.systematic

    def sigmas(self, part: Floats) -> Floats:
        """Return the standard deviations of a part, whose rounding may not pass 0 or the total."""
        return np.asarray(np.sqrt(part.diagonal().clip(0.0, self.total.diagonal())))


def systematic_groups(best: BestFit, named: Mapping[str, Sequence[int]]) -> dict[str, Bools]:
    """Return the nuisance parameters of each group, and groups for the constrained ones left."""
    indices = np.arange(len(best.theta))
    groups = {name: _nuisances(best) & np.isin(indices, members) for name, members in named.items()}
    return with_default_groups(best.model, groups, systematic_parameters(best))


def _nuisances(best: BestFit) -> Bools:
    floating = ~best.curvature.fixed
    floating[best.model.poi_indices] = False
    return floating


def systematic_parameters(best: BestFit) -> Bools:
    return _nuisances(best) & measured(best.model)


def _propagated(best: BestFit, indices: Ints, slopes: Floats) -> Floats:
    covariance, sigma = best.covariances(indices)[indices], best.sigma[indices]
    # A parameter on a bound varies alone, by its one-sided uncertainty.
    covariance += np.diag(np.where(best.curvature.at_bound[indices], np.nan_to_num(sigma), 0) ** 2)
    result = slopes.T @ covariance @ slopes
    return np.asarray((result + result.T) / 2)


def _undetermined(best: BestFit, indices: Ints, slopes: Floats) -> Bools:
    """Return the quantities that change along a flat direction of the likelihood.

    Two strengths that the data cannot tell apart may still have a sum that they measure.
    """
    curvature, slopes = best.curvature, np.nan_to_num(slopes)
    unknown = np.isnan(best.sigma[indices])
    suspect: Bools = (slopes[unknown] != 0).any(axis=0)
    hessian, scale, _, flat = curvature.determined
    if not (suspect.any() and hessian.positive_definite):
        return suspect
    # The covariance holds one parameter of each flat direction. The others would follow it.
    held = np.flatnonzero(flat & (scale == 0))
    columns = curvature.point.hessian(curvature.weight).columns(held) * scale[:, None]
    directions = -hessian.solve(columns) * scale[:, None]
    directions[held, np.arange(len(held))] = 1.0
    changes, sizes = directions[indices].T @ slopes, abs(directions[indices].T) @ abs(slopes)
    moves = (abs(changes) > CANCELLED * sizes).any(axis=0)
    return np.asarray(suspect & (moves | (slopes[unknown & ~flat[indices]] != 0).any(axis=0)))
