"""Two ways to smooth a row of numbers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hepfit.arrays import Floats

# The weights of the penalty that are tried, from one that changes nothing to a straight line.
PENALTIES = np.logspace(-4, 12, 65)
# Smoothing moves no value by more than this many of its errors.
MOST_SHIFT = 3.0


def twice_353qh(values: Floats) -> Floats:
    """Smooth by 353QH, and add the smoothed residuals (Friedman, 1974 CERN computing school)."""
    smooth = _353qh(values)
    return smooth + _353qh(values - smooth)


def _353qh(values: Floats) -> Floats:
    """Take running medians of 3, 5 and 3, round flat peaks by a quadratic, and apply hanning."""
    z = _running_median(values, 3)
    for end, second, third in ((0, 1, 2), (-1, -2, -3)):
        z[end] = np.median([values[end], z[second], 3 * z[second] - 2 * z[third]])
    z = _rounded(_running_median(_running_median(z, 5), 3))
    z[1:-1] = (z[:-2] + 2 * z[1:-1] + z[2:]) / 4
    return z


def _running_median(values: Floats, width: int) -> Floats:
    """Near an end the window shrinks, so the end itself stays."""
    medians = values.copy()
    for reach in range(1, min(width, len(values) - 1) // 2 + 1):
        medians[reach:-reach] = np.median(sliding_window_view(values, 2 * reach + 1), axis=1)
    return medians


def _rounded(z: Floats) -> Floats:
    """Medians leave a peak or a valley as three equal values. Lay a parabola through them."""
    rounded = z.copy()
    for i in range(2, len(z) - 2):
        left, right = z[i - 2] - z[i], z[i + 2] - z[i]
        if z[i - 1] == z[i] == z[i + 1] and left * right > 0:
            # It passes through both outer values, and the flat one beside the steeper of those.
            towards, steep, gentle = (
                (-1, right, left) if abs(right) > abs(left) else (1, left, right)
            )
            rounded[i] = z[i] - steep / 2 + gentle / 6
            rounded[i + towards] = z[i] + (gentle - steep) / 2
    return rounded


class Whittaker:
    """Minimises Σ ((z − y)/σ)² + λ Σ (Δ²z)² over z (Eilers, Anal. Chem. 75 (2003) 3631).

    λ is the one that best predicts each value from the others. That finds the true noise, which is
    far below σ if a variation only reweights the nominal events. σ caps what may change.
    """

    def __init__(self, errors: Floats) -> None:
        self.errors = errors
        curvature = np.diff(np.eye(len(errors)), 2, axis=0) * (errors / np.median(errors))
        _, singular, modes = np.linalg.svd(curvature)
        self.modes = modes.T  # in units of σ; the last two are straight lines
        roughness = np.append(singular**2, [0.0, 0.0])[:, None] * PENALTIES
        self.damping = roughness / (1 + roughness)  # the share of each mode that each λ removes
        self.freedom = self.modes**2 @ self.damping  # one less each value's weight in its own fit

    def __call__(self, values: Floats) -> Floats:
        amplitudes = self.modes.T @ (values / self.errors)
        pulls = self.modes @ (self.damping * amplitudes[:, None])
        allowed = ((pulls**2).mean(axis=0) <= 1) & (abs(pulls).max(axis=0) <= MOST_SHIFT)
        if not allowed.any():
            return values
        left_out = np.where(allowed, ((pulls / self.freedom) ** 2).sum(axis=0), np.inf)
        smooth: Floats = values - self.errors * pulls[:, left_out.argmin()]
        return smooth
