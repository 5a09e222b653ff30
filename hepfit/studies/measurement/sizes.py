"""The uncertainty of each quantity, and its parts: from the covariance, or from finite changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.inference.best_fit import BestFit
from hepfit.inference.profile import Profile
from hepfit.inference.ranges import Range, find_ranges
from hepfit.inference.uncertainties import AGREEMENT, Width, profiles_of
from hepfit.minimize import REFIT
from hepfit.studies.measurement.covariances import Covariances


@dataclass(frozen=True)
class Sizes:
    """Standard deviations over the quantities, with NaN for what does not exist."""

    total: Floats
    statistical: Floats
    systematic: Floats
    groups: dict[str, Floats]
    finite: Bools  # whether they come from intervals

    @classmethod
    def of(cls, found: Covariances) -> Self:
        total, *parts = map(found.sigmas, (found.total, found.statistical, found.systematic))
        groups = {name: found.sigmas(part) for name, part in found.groups.items()}
        return cls(total, parts[0], parts[1], groups, np.zeros(len(total), dtype=bool))

    def correct(
        self,
        best: BestFit,
        profiles: Mapping[int, Profile],
        ranges: Sequence[list[Range]],
        systematic: Bools,
        groups: Mapping[str, Bools],
    ) -> None:
        """Where a profile's 1σ `ranges` belie its parabola, take its row's sizes from intervals.

        A part is then what the interval loses, in quadrature, when some parameters are held.
        """
        rows = np.array(list(profiles), dtype=np.intp)
        widths = _mean_sides(list(profiles.values()), ranges)
        agree = abs(widths - self.total[rows]) <= AGREEMENT * self.total[rows]
        belied = np.isfinite(widths) & ~agree
        if not len(rows := rows[belied]):
            return
        total, indices = widths[belied], [profiles[row].fitter.index for row in rows.tolist()]
        self.total[rows], self.finite[rows] = total, True
        self.statistical[rows] = _remaining(best, indices, total, systematic)
        self.systematic[rows] = np.sqrt(total**2 - self.statistical[rows] ** 2)
        for name, held in groups.items():
            same = (held == systematic).all()
            left = self.statistical[rows] if same else _remaining(best, indices, total, held)
            self.groups[name][rows] = np.sqrt(total**2 - left**2)


def _mean_sides(profiles: Sequence[Profile], ranges: Sequence[list[Range]]) -> Floats:
    pairs = zip(profiles, ranges, strict=True)
    return np.array([Width.of(profile, own, np.nan).finite for profile, own in pairs])


def _remaining(best: BestFit, indices: list[int], total: Floats, held: Bools) -> Floats:
    """Return the widths of some parameters' intervals while others keep their best fit."""
    if not held.any():
        return total
    frozen = best.holding(held)
    profiles, parabolas = profiles_of(frozen, indices), frozen.sigma[indices]
    # Against a rate of 0, the curvature can be far too large to say where to look.
    guesses = np.where((parabolas > 0) & (best.emptied is None), parabolas, total)
    ranges = find_ranges(profiles, 1.0, guesses.tolist(), REFIT)
    return np.minimum(_mean_sides(profiles, ranges), total)
