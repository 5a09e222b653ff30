"""The simplified likelihood that has given moments (arXiv:1809.05548).

The background of each bin is a + bθ + cθ², where the θ are unit Gaussians of correlation ρ.
"""

from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import InputError, listed

# The names of the independent Gaussians begin so. No combination shares them between searches.
PREFIX = "simplified_background_"
# A correlation may differ from its mirror image by this much, as after rounding in a table.
SYMMETRY = 1e-6
# A correlation beyond ±1 or an eigenvalue below 0 by this much is a rounding error of the machine.
ROUNDING = 1e-9
# A direction is blamed on the bins whose part in it is at least this share of the largest.
BLAMED = 0.5


class Expansion(NamedTuple):
    """The coefficients of each bin. θ is `mixing` times independent unit Gaussians."""

    a: Floats
    b: Floats
    c: Floats
    mixing: Floats  # the symmetric square root of ρ, which a singular ρ has too


def expansion(mean: Floats, covariance: Floats, third_moments: Floats) -> Expansion:
    """Solve for the coefficients, or say which bins rule them out."""
    _check_covariance(covariance)
    covariance = (covariance + covariance.T) / 2
    variance = covariance.diagonal()
    largest = np.sqrt(8 * variance**3)
    if (too_skewed := abs(third_moments) > largest).any():
        raise InputError(
            f"no simplified likelihood has the third moment of {_bins(too_skewed)}: its size may "
            "be at most √8 times the cube of the standard deviation"
        )
    # The paper's root of m₃ = 6m₂c − 4c³, in a form that holds at m₃ = 0 too.
    c = np.sqrt(2 * variance) * np.sin(np.arcsin(_ratio(third_moments, largest)) / 3)
    b = np.sqrt(variance - 2 * c**2)
    # Likewise the root of m₂ = bb′ρ + 2cc′ρ².
    discriminant = np.outer(b, b) ** 2 + 8 * np.outer(c, c) * covariance
    rho = _ratio(2 * covariance, np.outer(b, b) + np.sqrt(abs(discriminant)))
    np.fill_diagonal(rho, 1.0)
    fault = "no simplified likelihood has both the third moments and the covariance of"
    if (impossible := (discriminant < 0) | (abs(rho) > 1 + ROUNDING)).any():
        raise InputError(f"{fault} {_pair(impossible)}; leave the third moments out")
    values, vectors = np.linalg.eigh(rho)
    if values[0] < -ROUNDING:
        raise InputError(f"{fault} {_along(vectors[:, 0])}; leave the third moments out")
    return Expansion(mean - c, b, c, vectors * np.sqrt(values.clip(0)) @ vectors.T)


def _check_covariance(matrix: Floats) -> None:
    fault = "the matrix is not a covariance"
    if (negative := matrix.diagonal() < 0).any():
        raise InputError(f"{fault}: the variance of {_bins(negative)} is negative")
    widths = np.sqrt(matrix.diagonal())
    scale = np.outer(widths, widths)
    if (lopsided := abs(matrix - matrix.T) > SYMMETRY * scale).any():
        raise InputError(f"{fault}: it is not symmetric in {_pair(lopsided)}")
    if (excessive := abs(matrix) > scale * (1 + ROUNDING)).any():
        raise InputError(f"{fault}: the correlation of {_pair(excessive)} is beyond ±1")
    values, vectors = np.linalg.eigh(_ratio(matrix, scale))
    if values[0] < -ROUNDING:
        raise InputError(
            f"{fault}: it gives a negative variance to a combination of {_along(vectors[:, 0])} "
            f"(the correlations have an eigenvalue of {values[0]:.2g}); was it rounded too much?"
        )


def _ratio(above: Floats, below: Floats) -> Floats:
    """Divide, with 0 for a bin that has no uncertainty."""
    ratio: Floats = np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
    return ratio


def _bins(chosen: Bools) -> str:
    numbers = [str(index) for index in np.flatnonzero(chosen)]
    return f"{'bins' if numbers[1:] else 'bin'} {listed(numbers)}"


def _pair(chosen: Bools) -> str:
    return "bins {} and {}".format(*np.argwhere(chosen)[0])


def _along(direction: Floats) -> str:
    return _bins(abs(direction) >= BLAMED * abs(direction).max())
