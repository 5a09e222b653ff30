"""Global p-values of a local significance z. Tails are logarithms until the end."""

import math

import numpy as np
from scipy.special import ndtri_exp

from hepfit.arrays import Floats
from hepfit.inference.asymptotics import log_cdf
from hepfit.inference.toys.fits import TIE
from hepfit.results.elsewhere import Global

# The q₀ at which upcrossings are counted: so low that they are many.
LEVEL = 0.5
# Below this logarithm a p-value underflows, and Šidák's is Bonferroni's.
LEAST_LOG = -700
# With fewer scans than this their scatter is too rough, so the upcrossings count as Poisson.
SCANS_FOR_SCATTER = 30
# If no toy is as extreme as the data, the p-value is bounded at this level.
BOUND_LEVEL = 0.95


def global_p_values(
    observed: Floats, toys: Floats, in_line: bool
) -> tuple[float | None, dict[str, Global]]:
    """Return the mean number of upcrossings, if the points lie in a line, and each method's result.

    The significances are (points,) for the data, and (points, toys) for the toys.
    """
    z, mean = float(observed.max()), None
    methods = _bounds(z, len(observed))
    if in_line:
        mean, methods["upcrossings"] = _by_upcrossings(z, toys if toys.size else observed[:, None])
    if toys.size:
        methods["toys"] = _by_toys(z, toys)
    return mean, methods


def _bounds(z: float, points: int) -> dict[str, Global]:
    """Return Bonferroni's N p and Šidák's 1 − (1 − p)^N."""
    log_p = log_cdf(-z)
    bonferroni = math.log(points) + log_p
    sidak = -math.expm1(points * math.log1p(-math.exp(log_p)))
    return {
        "bonferroni": _global(bonferroni),
        "sidak": _global(math.log(sidak) if log_p > LEAST_LOG else bonferroni),
    }


def _by_upcrossings(z: float, scans: Floats) -> tuple[float, Global]:
    """Return the mean number N of upcrossings in scans (points, scans), and p + N e^(−(z² − c)/2).

    This is the bound of Gross and Vitells, arXiv:1005.1891.
    """
    # A fit that failed counts as whatever adds an upcrossing.
    counts = (~(scans[:-1] ** 2 > LEVEL) & ~(scans[1:] ** 2 <= LEVEL)).sum(axis=0)
    # To have seen no upcrossing does not make their mean 0.
    total, size = max(int(counts.sum()), 1), len(counts)
    error = math.sqrt(total)
    if size >= SCANS_FOR_SCATTER:
        error = max(float(counts.std()) * math.sqrt(size), 1.0)
    log_term = math.log(total / size) - (z**2 - LEVEL) / 2
    log_p = float(np.logaddexp(log_cdf(-z), log_term))
    return total / size, _global(log_p, math.exp(log_term) * error / total)


def _by_toys(z: float, scans: Floats) -> Global:
    """Return the share of scans that reach z somewhere. One with a failed fit counts as such."""
    size, count = scans.shape[1], int((~(scans**2 < z**2 - TIE)).any(axis=0).sum())
    if not count:
        return _global(math.log1p(-((1 - BOUND_LEVEL) ** (1 / size))), bound=True)
    doubtful = count - int((scans**2 >= z**2 - TIE).any(axis=0).sum())
    error = math.hypot(math.sqrt(count * (1 - count / size)), doubtful) / size
    return _global(math.log(count / size), error)


def _global(log_p: float, error: float | None = None, bound: bool = False) -> Global:
    z = -float(ndtri_exp(log_p)) if log_p < math.log(0.5) else 0.0
    return Global(p_value=math.exp(min(log_p, 0.0)), significance=z, error=error, bound=bound)
