"""What a minimiser is given, and what it returns. A *row* is one fit of a batch of R."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from hepfit.arrays import Batch, Bools, Floats
from hepfit.model.likelihood import Likelihood, Point


@dataclass
class Fits(Batch):
    """A batch of fits: each row has its own point, bounds and data."""

    theta: Floats  # (parameters, R)
    lower: Floats  # equal to `upper` for a parameter that is held
    upper: Floats
    counts: Floats  # (bins, R)
    auxiliary: Floats


@dataclass
class Minima(Fits):
    """Fits whose `theta` is where the minimiser stopped."""

    value: Floats  # −ln L less its saturated value; ∞ where no valid rates were found
    gradient: Floats
    barrier: Floats  # the counts, raised slightly in bins that the fit presses against a wall
    converged: Bools

    @property
    def converged_value(self) -> Floats:
        """The value, and ∞ where the fit failed, so that no failure passes for the lowest."""
        return np.where(self.converged, self.value, np.inf)

    def restart(self, theta: Floats | None = None) -> Fits:
        """Return the same fits, to begin here or at `theta`."""
        start = self.theta if theta is None else theta
        return Fits(start, self.lower, self.upper, self.counts, self.auxiliary)

    def point(self, likelihood: Likelihood) -> Point:
        """Return the function that was minimised, which includes the barrier, at `theta`."""
        return Point(likelihood, self.theta, self.barrier, self.auxiliary)


AnyFits = TypeVar("AnyFits", bound=Fits)


def with_choices_held(likelihood: Likelihood, fits: AnyFits) -> AnyFits:
    """Hold each envelope at its present alternative, and the others' parameters where they are."""
    if not likelihood.choices:
        return fits
    held = likelihood.choices.unused(fits.theta)
    held[[index.column for index in likelihood.choices.indices]] = True
    lower, upper = (np.where(held, fits.theta, bound) for bound in (fits.lower, fits.upper))
    return replace(fits, lower=lower, upper=upper)
