"""The covariance of some quantities, and its parts.

The statistical part is what remains when the constrained nuisance parameters keep their fitted
values. The part of a group is what goes when its own do. So no part can exceed the total.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.inference.best_fit import BestFit, measured


@dataclass(frozen=True)
class Covariances:
    """Matrices over the quantities, with NaN for one that the data do not determine."""

    total: Floats
    systematic: Floats
    groups: dict[str, Floats]

    @classmethod
    def of(cls, best: BestFit, indices: Ints, slopes: Floats, groups: Mapping[str, Bools]) -> Self:
        """Propagate to quantities whose `slopes` by the parameters `indices` are its columns."""
        total = _propagated(best, indices, slopes)

        def part(held: Bools) -> Floats:
            return total - (
                _propagated(best.holding(held), indices, slopes) if held.any() else total
            )

        systematic = part(systematic_parameters(best))
        parts = {
            name: systematic if (held == systematic_parameters(best)).all() else part(held)
            for name, held in groups.items()
        }
        return cls(total, systematic, parts)

    @property
    def statistical(self) -> Floats:
        return self.total - self.systematic

    def sigmas(self, part: Floats) -> Floats:
        """Return the standard deviations of a part, whose rounding may not pass 0 or the total."""
        return np.asarray(np.sqrt(part.diagonal().clip(0.0, self.total.diagonal())))


def systematic_groups(best: BestFit, named: Mapping[str, Sequence[int]]) -> dict[str, Bools]:
    """Return the nuisance parameters of each group, and groups for the constrained ones left."""
    model, remaining = best.model, systematic_parameters(best)
    groups = {}
    for name, members in named.items():
        groups[name] = _nuisances(best) & np.isin(np.arange(len(remaining)), members)
        remaining &= ~groups[name]
    per_bin = np.array([parameter.channel is not None for parameter in model.parameters])
    for name, kind in (("MC statistics", per_bin), ("other systematics", ~per_bin)):
        if (remaining & kind).any():
            groups[f"{name} (the rest)" if name in groups else name] = remaining & kind
    return groups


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
    undetermined = (slopes[np.isnan(sigma)] != 0).any(axis=0)
    result[undetermined] = result[:, undetermined] = np.nan
    return (result + result.T) / 2
