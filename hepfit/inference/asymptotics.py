"""The asymptotic distributions of arXiv:1007.1727, with every probability as a logarithm.

Two numbers describe an outcome at a tested μ. The *separation* √q_A = μ/σ is how far the
background's Asimov data lie from μ. The *deficit* (μ − μ̂)/σ is how far the outcome does, with μ̂
unbounded; it is a unit Gaussian about 0 under the signal, and about √q_A under the background.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

from hepfit.errors import InputError

quantile = NormalDist().inv_cdf
# The probability within one standard deviation of a Gaussian's mean.
ONE_SIGMA = math.erf(math.sqrt(0.5))
# Below this, erfc underflows.
FAR_TAIL = -37
# Below this, √q_A is the minimiser's noise.
LEAST_SEPARATION = 1e-5


def log_cdf(x: float) -> float:
    """Return ln Φ(x)."""
    if x > FAR_TAIL:
        return math.log(math.erfc(-x / math.sqrt(2)) / 2)
    from scipy.special import log_ndtr  # its import takes longer than a whole limit

    return float(log_ndtr(x))


def deficit(root: float, separation: float) -> float:
    """Return the deficit at which the signed root of q̃_μ is `root` (equation 62, inverted)."""
    if root <= separation:
        return root
    separation = max(separation, LEAST_SEPARATION)
    return (root**2 + separation**2) / (2 * separation)


def log_clsb(deficit: float) -> float:
    """Return ln CLs+b, where CLs+b = 1 − Φ((μ − μ̂)/σ)."""
    return log_cdf(-deficit)


def log_clb(deficit: float, separation: float) -> float:
    """Return ln CLb, where CLb = Φ(√q_A − (μ − μ̂)/σ)."""
    return log_cdf(separation - deficit)


def log_cls(deficit: float, separation: float) -> float:
    """Return ln CLs, where CLs = CLs+b / CLb."""
    return log_clsb(deficit) - log_clb(deficit, separation)


def cls_band(band: int, cl: float) -> float:
    """Return the separation at which band N is excluded: N + Φ⁻¹(1 − αΦ(N))."""
    return band - quantile((1 - cl) * math.exp(log_cdf(band)))


def log_wilks(deficit: float, separation: float) -> float:
    """Return the p-value of q̃_μ as if it were half a χ², which it is only far from μ = 0."""
    if deficit > separation:
        return log_cdf(-math.sqrt(separation * (2 * deficit - separation)))
    return log_cdf(-deficit)


def wilks_band(band: int, cl: float) -> float:
    """Return the separation at which band N has q̃_μ = Φ⁻¹(CL)²."""
    return band + math.hypot(quantile(cl), min(band, 0))


class Criterion(NamedTuple):
    """A p-value that a limit inverts, and the closed form of its background-only bands."""

    log_p: Callable[[float, float], float]
    band: Callable[[int, float], float]


CRITERIA = {"asymptotic": Criterion(log_cls, cls_band), "wilks": Criterion(log_wilks, wilks_band)}


def check_level(cl: float, limit: str | None = None) -> None:
    """Refuse a confidence level that is no probability, or too low for a `limit` by that method."""
    lowest = 0.5 if limit == "wilks" else 0.0
    if not lowest < cl < 1:
        raise InputError(
            f"the confidence level must lie between {lowest:g} and 1, as 0.95; not {cl}"
        )
