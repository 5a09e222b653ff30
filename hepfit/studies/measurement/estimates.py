"""The POIs and the formulas at one fit: their values, covariances, uncertainties and intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.inference.best_fit import BestFit
from hepfit.inference.profile import Profile
from hepfit.inference.ranges import Range
from hepfit.inference.uncertainties import own_range, ranges_about
from hepfit.minimize import REFIT
from hepfit.results.measurements import Ends
from hepfit.studies.measurement.covariances import Covariances, systematic_parameters
from hepfit.studies.measurement.derived import linearised, values_at
from hepfit.studies.measurement.intervals import Intervals
from hepfit.studies.measurement.islands import allowed_points, ends_of, with_islands
from hepfit.studies.measurement.sizes import Sizes
from hepfit.studies.measurement.ties import Tied

# An interval of 1σ to within this, as at a level of 0.6827, is one of 1σ.
NEARLY_ONE = 1e-4
# A formula is flat at the fit, if its slope gives less than this share of its real change.
FLAT = 0.01


@dataclass(frozen=True)
class Estimates:
    """Each array has a row for each POI, and then one for each formula."""

    intervals: Intervals
    texts: Sequence[str]
    groups: Mapping[str, Bools]
    values: Floats
    covariances: Covariances
    sizes: Sizes
    ends: dict[int, Ends]  # of the rows that have an interval

    @classmethod
    def of(cls, intervals: Intervals, texts: Sequence[str], groups: Mapping[str, Bools]) -> Self:
        """Propagate the covariance, and take in the POIs' `intervals`."""
        best, profiles, ranges, sigmas = intervals
        values, indices, slopes = linearised(best.model, texts, best.theta)
        covariances = Covariances.of(best, indices, slopes, groups)
        sizes = Sizes.of(covariances)
        rows = [best.model.poi_indices.index(profile.fitter.index) for profile in profiles]
        ends = dict(zip(rows, map(ends_of, ranges), strict=True))
        if abs(sigmas - 1) > NEARLY_ONE:
            ranges = ranges_about(best, profiles, 1.0, REFIT)
        by_row = dict(zip(rows, profiles, strict=True))
        sizes.correct(best, by_row, ranges, systematic_parameters(best), groups)
        if any(profile.fitter.in_formula for profile in profiles):
            points = allowed_points(profiles, sigmas)
            for row, profile in by_row.items():
                if sizes.total[row] > 0:
                    ends[row] = with_islands(profile, ends[row], points, sigmas, sizes.total[row])
        return cls(intervals, texts, groups, values, covariances, sizes, ends)

    def profile_formulas(self, wanted: Bools) -> None:
        """Find the intervals of the formulas whose rows are `wanted`, and correct their sizes."""
        best, profiles, _, sigmas = self.intervals
        texts = dict(enumerate(self.texts, len(best.model.poi_indices)))
        scales = {row: self._scale(row, text) for row, text in texts.items() if wanted[row]}
        if not (rows := [row for row, scale in scales.items() if scale > 0]):
            return
        tied, ranges = Tied.with_ranges(
            best, [texts[row] for row in rows], [scales[x] for x in rows], sigmas
        )
        allowed = allowed_points(profiles, sigmas) if profiles else best.minimum.theta
        for number, row in enumerate(rows):
            self.ends[row] = tied.ends(number, ranges[number], allowed, sigmas)
        if abs(sigmas - 1) > NEARLY_ONE:
            ranges = tied.ranges(1.0)
        self.sizes.correct(
            tied.best,
            dict(zip(rows, tied.profiles, strict=True)),
            ranges,
            tied.chosen(systematic_parameters(best)),
            {name: tied.chosen(held) for name, held in self.groups.items()},
        )

    def _scale(self, row: int, text: str) -> float:
        """Return a formula's uncertainty roughly: by its slope, or by its changes over the POIs."""
        best, profiles, ranges, sigmas = self.intervals
        parabola = float(np.nan_to_num(self.sizes.total[row]))
        if not np.isfinite(self.values[row]) or self.covariances.undetermined[row]:
            return 0.0
        changes = (_change(best, text, *pair) for pair in zip(profiles, ranges, strict=True))
        change = max(changes, default=0.0) / sigmas
        if not change:  # the formula is one of nuisance parameters
            return parabola
        return min(parabola, change) if parabola > FLAT * change else change


def _change(best: BestFit, text: str, profile: Profile, ranges: list[Range]) -> float:
    """Return the lesser change of a formula between the best fit and the ends of a POI's range."""
    own = own_range(profile, ranges)
    ends = [profile.knots[end.mu].theta for end in own if end.room and not end.error]
    centre, *others = values_at(best.model, text, np.column_stack([best.theta, *ends])).tolist()
    return min((abs(value - centre) for value in others if np.isfinite(value)), default=0.0)
