"""The intervals of the POIs: all profiled, or one at a time."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hepfit.errors import ComputationError
from hepfit.inference.best_fit import BestFit
from hepfit.inference.profile import Profile
from hepfit.inference.ranges import Range
from hepfit.inference.uncertainties import profiles_of, ranges_about
from hepfit.minimize import DISTINCT, REFIT, REPORTED, Policy
from hepfit.results.measurements import Alone
from hepfit.studies.measurement.islands import ends_of

# With more POIs than this, the fits at the ends of their intervals get no random restarts.
FEW_POIS = 5


def policy_for(indices: Sequence[int]) -> Policy:
    return REPORTED if len(indices) <= FEW_POIS else REFIT


class Intervals(NamedTuple):
    """A fit, with the profile and the ranges at `sigmas` of each POI that has them."""

    best: BestFit
    profiles: list[Profile]
    ranges: list[list[Range]]
    sigmas: float

    @classmethod
    def of(
        cls, best: BestFit, wanted: Sequence[int], sigmas: float, policy: Policy | None = None
    ) -> Self:
        """Search the `wanted` POIs. If that finds a lower minimum, it becomes the best fit."""
        # A coupling may have an interval and no curvature, as at 0 if only its square acts.
        turns, fixed = best.model.likelihood.turns, best.curvature.fixed
        indices = [i for i in wanted if best.sigma[i] > 0 or (i in turns and not fixed[i])]
        profiles = profiles_of(best, indices)
        ranges = ranges_about(best, profiles, sigmas, policy or policy_for(indices))
        level = 2 * (best.minimum.value[0] - DISTINCT)
        if lower := [item.best.theta[:, None] for item in profiles if item.best.value < level]:
            return cls.of(BestFit(best.fitter, *lower), wanted, sigmas, policy)
        return cls(best, profiles, ranges, sigmas)


def one_at_a_time(best: BestFit, index: int, sigmas: float) -> Alone | None:
    """Measure a POI with the others at their prediction. None if it is fixed, or that fails."""
    model, fitter = best.model, best.fitter.about(index)
    if best.curvature.fixed[index]:
        return None
    others = np.isin(np.arange(len(best.theta)), model.poi_indices)
    others[index] = False
    fitter.bounds = np.where(others[:, None], model.nominal, fitter.bounds)
    try:
        own, profiles, ranges, _ = Intervals.of(
            BestFit(fitter, best.minimum.theta), [index], sigmas
        )
    except ComputationError:
        return None
    best.profiles += profiles
    return Alone(value=float(own.theta[index]), ranges=ends_of(ranges[0]) if ranges else [])
