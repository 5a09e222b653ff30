"""What a minimiser is given, and what it returns."""

from dataclasses import dataclass

from hepfit.arrays import Batch, Bools, Floats


@dataclass
class Fits(Batch):
    """A batch of fits: each row has its own point, bounds and data."""

    theta: Floats  # (parameters, R)
    lower: Floats  # equal to `upper` for a fixed parameter
    upper: Floats
    counts: Floats  # (bins, R)
    auxiliary: Floats


@dataclass
class Minima(Fits):
    """Fits whose `theta` is where the minimiser stopped."""

    value: Floats  # half the deviance; ∞ where no point of the domain was found
    gradient: Floats
    barrier: Floats  # the counts, raised slightly in bins that the fit presses against a wall
    converged: Bools

    def restart(self, theta: Floats | None = None) -> Fits:
        """Return the same fits, to begin here or at `theta`."""
        start = self.theta if theta is None else theta
        return Fits(start, self.lower, self.upper, self.counts, self.auxiliary)
