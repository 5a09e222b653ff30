"""The signal strength, or the luminosity, at which the median significance reaches a goal."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from hepfit.arrays import Bools, Floats
from hepfit.inference.fitter import Fitter
from hepfit.inference.neyman.family import DECADES, last
from hepfit.inference.scale import rough_uncertainty
from hepfit.results.power import Reach

SIGMAS = (3, 5)
# A goal is out of reach if so many steps of this factor beyond the first guess do not attain it.
MOST_STEPS, FACTOR = 7, 4
# Downwards there is always a solution, so that search is given longer.
MOST_STEPS_DOWN = 28
PRECISION = 1e-6


def asimov_significance(fitter: Fitter, truth: Floats, mu: float, luminosity: float = 1.0) -> float:
    """Return √q₀ of the Asimov data with the signal strength `mu`."""
    model, theta = fitter.model.derive(luminosity=luminosity), fitter.with_mu(truth, mu)
    scaled = Fitter.for_tests(model, fitter.minimizer.name)
    return math.sqrt(2 * max(scaled.conditional(model.asimov(theta), 0.0, theta).value[0], 0.0))


def reach(fitter: Fitter, truth: Floats, mu: float) -> list[Reach]:
    """Return what 3σ and 5σ need. The constraints keep their widths as the luminosity grows."""
    highest = _highest(fitter, truth)
    by_strength = cache(lambda value: asimov_significance(fitter, truth, min(value, highest)))
    by_luminosity = cache(lambda value: asimov_significance(fitter, truth, mu, value))
    width = rough_uncertainty(fitter, truth[:, 0], fitter.model.asimov(truth))
    now = by_strength(mu) or mu / width
    return [
        Reach(
            sigmas=sigmas,
            mu=_solve(by_strength, sigmas, sigmas * width),
            luminosity=_solve(by_luminosity, sigmas, (sigmas / now) ** 2),
        )
        for sigmas in SIGMAS
    ]


def _highest(fitter: Fitter, truth: Floats) -> float:
    """Return the μ at which a negative signal first empties a bin."""

    def valid(mu: Floats) -> Bools:
        return np.asarray(
            fitter.model.likelihood.asimov(fitter.with_mu(truth, float(mu))).counts.min() >= 0
        )

    with np.errstate(all="ignore"):
        outside = next((mu for mu in DECADES if not valid(mu)), None)
    return math.inf if outside is None else float(last(valid, 0.0, outside))


def _solve(rising: Callable[[float], float], goal: float, guess: float) -> float | None:
    above = rising(guess) > goal
    for _ in range(MOST_STEPS_DOWN if above else MOST_STEPS):
        before, guess = guess, guess / FACTOR if above else guess * FACTOR
        if (rising(guess) > goal) != above:
            return brentq(lambda x: rising(x) - goal, before, guess, xtol=PRECISION * guess)
    return None
