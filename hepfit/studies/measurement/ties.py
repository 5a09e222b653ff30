"""The profile of a formula: a tight constraint ties it to a new parameter, which is profiled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Bools, Floats
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, attempt
from hepfit.inference.ranges import Range, find_ranges
from hepfit.inference.uncertainties import profiles_of
from hepfit.minimize import REFIT
from hepfit.results.measurements import Ends
from hepfit.studies.counterparts import Counterpart, counterpart
from hepfit.studies.measurement.derived import values_at
from hepfit.studies.measurement.islands import ends_of, with_islands
from hepfit.workspace.formulas import quoted
from hepfit.workspace.spec import FormulaConstraint, Setting

# A quantity's parameter may stray from its formula by this share of its scale. That adds in
# quadrature, and so lengthens its interval by 5e-5.
TIE = 0.01
# At the end of a parabola's interval the tie is pulled by TIE of its width, for each σ. A pull of
# this much lengthens the interval by 0.1%, and is not let stand.
STRAINED = 0.04
# A formula is at its extreme if it follows its parameter by less than this share of a step.
STUCK = 1e-3
# So many times a tie is tightened, where the profile is much steeper at an end than at the middle.
MOST_TIGHTENINGS = 3
# An interval that reaches so many of its tie's widths has no end. Further out, rounding feigns one.
ENDLESS = 1e7


@dataclass(frozen=True)
class Tied:
    """The best fit of a model in which some formulas are parameters, with their profiles."""

    best: BestFit
    counterpart: Counterpart
    profiles: list[Profile]
    texts: Sequence[str]
    scales: list[float]  # roughly each formula's uncertainty
    widths: list[float]  # of the ties

    @classmethod
    def with_ranges(
        cls, best: BestFit, texts: Sequence[str], scales: list[float], sigmas: float
    ) -> tuple[Self, list[list[Range]]]:
        """Tie the formulas as tightly as their ranges at `sigmas` need, and return those too."""
        widths = [TIE * scale for scale in scales]
        for _ in range(1 + MOST_TIGHTENINGS):
            tied = cls._of(best, texts, scales, widths)
            ranges = tied.ranges(sigmas)
            pulls = [
                max((abs(gap) for _, _, gap in tied._strained(row, own, sigmas)), default=0.0)
                / (widths[row] * sigmas)
                for row, own in enumerate(ranges)
            ]
            if not any(pulls):
                break
            widths = [
                width * TIE / (pull or TIE) for width, pull in zip(widths, pulls, strict=True)
            ]
        return tied, ranges

    @classmethod
    def _of(
        cls, best: BestFit, texts: Sequence[str], scales: list[float], widths: list[float]
    ) -> Self:
        model, measurement = best.model, best.model.measurement
        names = [f"derived {number}" for number in range(len(texts))]
        values = [float(values_at(model, text, best.theta)) for text in texts]
        settings = [
            Setting(name, [value], [(value - ENDLESS * width, value + ENDLESS * width)])
            for name, value, width in zip(names, values, widths, strict=True)
        ]
        ties = [
            FormulaConstraint(name, f"({text}) - {quoted(name)}", width)
            for name, text, width in zip(names, texts, widths, strict=True)
        ]
        config = replace(measurement.config, parameters=[*measurement.config.parameters, *settings])
        constraints = [*measurement.constraints, *ties]
        measurement = replace(measurement, config=config, constraints=constraints)
        workspace = replace(model.workspace, measurements=[measurement])
        other = counterpart(best.fitter, workspace, best.fitter.name)
        fitter = Fitter(other.model, best.fitter.minimizer.name, other.model.poi_index)
        tied = BestFit(fitter, other.theta(best.minimum.theta), known=True)
        profiles = profiles_of(tied, [other.model.labels.index(name) for name in names])
        return cls(tied, other, profiles, texts, scales, widths)

    def ranges(self, sigmas: float) -> list[list[Range]]:
        """Return each formula's range about the best fit.

        Where a formula can go no further, as a square at 0, its parameter gets a bound.
        """
        ranges = find_ranges(self.profiles, sigmas, self.scales, REFIT)
        bounded = False
        for row, (profile, own) in enumerate(zip(self.profiles, ranges, strict=True)):
            for side, end, gap in list(self._strained(row, own, sigmas)):
                reached, further = end - gap, end + gap
                if attempt([(profile, further)], REFIT):
                    continue
                if abs(self._reached(row, further) - reached) < STUCK * abs(gap):
                    extreme = sorted([reached, profile.best.mu])[side]
                    for fitter in (self.best.fitter, *(item.fitter for item in self.profiles)):
                        fitter.bounds[side, profile.fitter.index] = extreme
                    bounded = True
        if bounded:
            ranges = find_ranges(self.profiles, sigmas, self.scales, REFIT)
        for row, own in enumerate(ranges):
            for outermost in (own[0][0], own[-1][1]):
                if self._is_endless(row, outermost.mu):
                    outermost.give_up()
        return ranges

    def ends(self, row: int, ranges: list[Range], allowed: Floats, sigmas: float) -> Ends:
        """Return all the pieces of an interval, given `allowed` points of the original model."""
        profile, points = self.profiles[row], self.counterpart.theta(allowed)
        for own, text in zip(self.profiles, self.texts, strict=True):
            points[own.fitter.index] = values_at(self.best.model, text, points)
        points = points[:, np.isfinite(points).all(axis=0)]

        def existing(end: float | None) -> float | None:
            return None if end is None or self._is_endless(row, end) else end

        pieces = with_islands(profile, ends_of(ranges), points, sigmas, self.scales[row])
        return [(existing(low), existing(high)) for low, high in pieces]

    def _is_endless(self, row: int, end: float) -> bool:
        return abs(end - self.profiles[row].best.mu) > ENDLESS * self.widths[row] / 2

    def _strained(
        self, row: int, ranges: list[Range], sigmas: float
    ) -> Iterator[tuple[int, float, float]]:
        """Yield the side and value of each end that its formula lags behind, and the gap."""
        for side, end in enumerate((ranges[0][0], ranges[-1][1])):
            if not (end.error or end.at_bound):
                gap = end.mu - self._reached(row, end.mu)
                if abs(gap) > STRAINED * self.widths[row] * sigmas:
                    yield side, end.mu, gap

    def _reached(self, row: int, mu: float) -> float:
        """Return a formula's value in the fit that holds its parameter at `mu`."""
        theta = self.profiles[row].knots[mu].theta
        return float(values_at(self.best.model, self.texts[row], theta))

    def chosen(self, original: Bools) -> Bools:
        """Translate a choice among the original model's parameters."""
        source = self.counterpart.source
        return original[source] & (source >= 0)
