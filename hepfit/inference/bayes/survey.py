"""Find the range and the points of μ that a posterior needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.marginal import CLOSEST, LOG_OF_ZERO, Marginal
from hepfit.inference.bayes.priors import Prior

# A posterior is improper if its limit moves by this much whenever μ's range grows tenfold, so many
# times. A proper prior ends any posterior, and is followed further.
SETTLED, MOST_DECADES, MOST_DECADES_IF_PROPER = 0.01, 6, 29
# A share of the posterior that no result can notice.
NEGLIGIBLE = 1e-11
# The first points: in widths of the likelihood from its peak, and in shares of the way from the
# origin to there, for a prior with a pole. Each decade then adds some shares of its range.
AROUND_PEAK = np.array([-9, -6, -4, -2.5, -1.2, 0, 0.6, 1.2, 2, 3, 4.5, 6.5, 9])
NEAR_ORIGIN = np.array([1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.05, 0.2])
IN_DECADE = np.array([0.2, 0.5, 1])
# Enough cells between two points to judge the range.
COARSE_CELLS = 16
# The error of ln m that is assumed in a gap before it is halved, and the most that can count.
FIRST_ERROR, LARGEST_ERROR = 10.0, 1e3
# Halving a gap is taken to cut the error that was found in it by the first factor. One good
# prediction may be luck, so an error never falls by more than the second.
GAIN, MOST_GAIN = 4, 300
MOST_HALVINGS = 40
DECADE = 10


@dataclass(frozen=True)
class Survey:
    """The search for the points that a posterior needs."""

    log_marginal: Callable[[Floats], Floats]
    prior: Prior
    tolerance: float  # on the share of the posterior that one gap may get wrong
    modes: tuple[float, ...] = ()  # points across each peak, where there may be several

    def run(self, origin: float, peak: float, width: float, level: float) -> tuple[Marginal, float]:
        """Return the curve, and how far the last tenfold growth of the range moved the limit."""
        prior = self.prior
        span = min(max(peak + 2 * width, prior.lower, *self.modes), prior.upper) - origin
        near = span * NEAR_ORIGIN
        near = near[near > CLOSEST / DECADE * abs(origin)]
        first = np.r_[origin + near, peak + width * AROUND_PEAK, prior.lower, self.modes]
        curve, moved = Marginal(origin, np.zeros(0), np.zeros(0)), 0.0
        for decade in range(MOST_DECADES_IF_PROPER if prior.proper else MOST_DECADES):
            span *= DECADE
            mu = np.concatenate([first, prior.landmarks, origin + span * IN_DECADE])
            mu = np.minimum(mu[mu <= origin + span], prior.upper)
            curve = self._refined(curve.extended(mu, self.log_marginal))
            density = curve.posterior(prior, COARSE_CELLS)
            if origin + span >= prior.upper or density.heights[-1] * span < NEGLIGIBLE:
                return curve, 0.0
            if decade > 0 and not prior.proper:
                before = density.up_to(origin + span / DECADE).quantile(level) - origin
                moved = float((density.quantile(level) - origin) / before - 1)
                if moved <= SETTLED:
                    break
        return curve, moved

    def _refined(self, curve: Marginal) -> Marginal:
        """Halve each gap until its middle is predicted well enough for its weight."""
        errors = np.full(len(curve.mu) - 1, FIRST_ERROR)
        for _ in range(MOST_HALVINGS):
            distance = curve.mu - curve.origin
            rough = self._weights(curve) * errors > self.tolerance
            rough &= distance[1:] > distance[:-1] * (1 + DECADE * CLOSEST)
            if not rough.any():
                break
            middles = curve.origin + np.sqrt(distance[1:] * distance[:-1])[rough]
            coarse, curve = curve, curve.extended(middles, self.log_marginal)
            found = curve.values[curve.mu.searchsorted(middles)].clip(LOG_OF_ZERO)
            missed = abs(found - coarse(middles).clip(LOG_OF_ZERO)).clip(0, LARGEST_ERROR)
            errors[rough] = np.maximum(missed / GAIN, errors[rough] / MOST_GAIN)
            # Where the likelihood falls to 0, the place of the edge matters.
            errors[np.isinf(coarse.values[1:]) != np.isinf(coarse.values[:-1])] = 1.0
            errors = errors.repeat(np.where(rough, 2, 1))
        return curve

    def _weights(self, curve: Marginal) -> Floats:
        """Return about the most of the posterior that each gap can hold."""
        middles = (curve.mu[1:] + curve.mu[:-1]) / 2
        logs = np.maximum(curve.values[1:], curve.values[:-1]) + np.log(np.diff(curve.mu))
        inside = middles > self.prior.lower
        logs[inside] += self.prior.log_density(middles[inside])
        return Density.of(curve.mu, np.where(inside, logs, -np.inf)).shares
