"""The Neyman construction: the values of μ whose acceptance regions hold the observation."""

import math
import warnings
from collections.abc import Callable, Mapping

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice
from hepfit.inference.asymptotics import check_level
from hepfit.inference.neyman.family import Family, Freeze
from hepfit.inference.neyman.monotonic import highest_island
from hepfit.inference.neyman.named import Linear, Named
from hepfit.inference.neyman.orderings import Central, Ciampolillo, Ordering, Upper
from hepfit.inference.neyman.unified import FeldmanCousins
from hepfit.results.belts import Acceptance, Belt

ORDERINGS: dict[str, Callable[[Family, float], Ordering]] = {
    "feldman-cousins": FeldmanCousins,
    "upper": Upper,
    "central": Central,
    "ciampolillo": Ciampolillo,
}
# An interval that reaches 2⁴⁰ widths from the estimate is unbounded.
DOUBLINGS = 40
# The belt is listed at so many values of μ.
ROWS = 80
# Beyond this level the tails are lost in rounding; larger numbers leave the scales that are tried.
HIGHEST_LEVEL, LARGEST = 1 - 1e-9, 1e25
# A gap that may hold an end is cut into this many pieces, at most this many times over.
PIECES, DEEPEST = 16, 16
# An end is known to this share of itself, of the likelihood's width, or of the last of these.
PRECISION, WIDEST = 1e-9, 100
# A μ is rejected beyond doubt if its p-value is below this share of α.
CLEAR_SHARE = 0.01
# The picture runs this share of the interval beyond it, or so many widths if there is none.
MARGIN, EMPTY_MARGIN = 1 / 3, 5
# Rounding to so many decimals turns the open edge of a scale into 0.
DECIMALS = 40


def belt(
    family: str | Freeze,
    observed: float,
    cl: float = 0.9,
    *,
    ordering: str = "feldman-cousins",
    parameters: Mapping[str, str | float] | None = None,
    background: float = 0.0,
    bounds: tuple[float, float] = (0.0, math.inf),
    monotonic: bool = False,
) -> Belt:
    """Return the exact confidence interval on μ from one observation, with its Neyman belt.

    Parameters
    ----------
    family
        The name of a distribution in `scipy.stats`, or a function from an array of μ to a frozen
        distribution.
    observed
        The value of the observable.
    cl
        The confidence level.
    ordering
        "feldman-cousins", "upper", "central" or "ciampolillo".
    parameters
        Those of a named family, as numbers or linear in μ: `{"loc": "mu", "scale": "0.1*mu"}`.
    background
        The known background, which adds to the mean of "poisson".
    bounds
        The physical range of μ.
    monotonic
        Lengthen a Feldman-Cousins interval for "poisson" until its upper end never rises with
        the background, as in the published tables.

    Returns
    -------
    Belt
        `lower` and `upper`, and the outcomes that each μ accepts (arXiv:physics/9711021).

    Raises
    ------
    InputError
        If the family or an option is wrong, or the observation is impossible.

    Examples
    --------
    >>> result = hepfit.belt("poisson", 6, background=3)
    >>> round(result.lower, 2), round(result.upper, 2)
    (0.15, 8.47)
    """
    _check(observed, cl, background, bounds)
    check_choice("ordering", ordering, ORDERINGS)
    if isinstance(family, str):
        family = Named.parse(family, parameters or {}, background)
    elif parameters or background:
        raise InputError("parameters and a background go with a family's name, not a function")
    mean = _poisson_mean(family, ordering, bounds) if monotonic else None
    # The searches try extreme values on purpose, and judge what comes back.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        model = Family(family, float(observed), bounds)
        rule = ORDERINGS[ordering](model, 1 - cl)
        lower, upper = _ends(model, rule, 1 - cl)
        if isinstance(rule, FeldmanCousins):
            rule.check_summable(np.array([lower, upper], dtype=float))
        if mean and upper is not None:
            upper = max(upper, highest_island(observed, mean.offset, 1 - cl) / mean.slope)
        acceptance = _acceptance(model, rule, [lower, upper])
    return Belt(
        lower=_finite(lower),
        upper=_finite(upper),
        empty=lower is None,
        observed=float(observed),
        cl=float(cl),
        ordering=ordering,
        monotonic=monotonic,
        family=str(family) if isinstance(family, Named) else family(model.estimate).dist.name,
        discrete=model.discrete,
        bounds=(_finite(model.lowest), _finite(model.highest)),
        acceptance=acceptance,
    )


def _check(observed: float, cl: float, background: float, bounds: tuple[float, float]) -> None:
    check_level(cl)
    if cl > HIGHEST_LEVEL:
        raise InputError("a belt's confidence level can be at most 1 − 1e-9, which is 6.1σ")
    if not abs(observed) < LARGEST:
        raise InputError(f"the observation must be a number below 1e25, not {observed}")
    if not 0 <= background < LARGEST:
        raise InputError(f"the background must be a number from 0 to 1e25, not {background}")
    if not bounds[0] < bounds[1]:
        raise InputError(f"the lower bound of mu must lie below the upper one, unlike in {bounds}")


def _poisson_mean(family: Freeze, ordering: str, bounds: tuple[float, float]) -> Linear:
    if isinstance(family, Named) and (family.name, *family.parameters) == ("poisson", "mu"):
        mean = family.parameters["mu"]
        usual = mean.slope > 0 and mean.offset >= 0 and tuple(bounds) == (0, math.inf)
        if usual and ordering == "feldman-cousins":
            return mean
    raise InputError(
        "the monotonic rule is for the feldman-cousins ordering of the family named poisson, with "
        "a signal in [0, ∞) over a background"
    )


def _ends(family: Family, rule: Ordering, alpha: float) -> tuple[float | None, float | None]:
    """Return the lowest and the highest accepted μ, or None twice."""
    below, above = (_outwards(family, rule, alpha, sign) for sign in (-1, 1))
    grid = family.within(np.array([*below, family.estimate, *above]))

    def outermost(mu: Floats, depth: int = 0) -> float | None:
        """Return the first accepted μ of a grid, searching each gap that may hold one."""
        for gap in np.flatnonzero(rule.ceilings(mu) > alpha):
            start, stop = mu[gap : gap + 2]
            tolerance = PRECISION * min(abs(start), family.width, WIDEST)
            if depth > DEEPEST or abs(stop - start) <= tolerance:
                return float(start)
            if (found := outermost(np.linspace(start, stop, PIECES + 1), depth + 1)) is not None:
                return found
        return None

    def end(mu: Floats, bound: float) -> float | None:
        return bound if rule.ceilings(mu[[0, 0]])[0] > alpha else outermost(mu)

    lower = end(grid, family.lowest)
    return lower, None if lower is None else end(grid[::-1], family.highest)


def _outwards(family: Family, rule: Ordering, alpha: float, sign: int) -> list[float]:
    """Step away from the estimate until μ is rejected beyond doubt, or meets its bound."""
    steps = family.estimate + sign * family.width * 2.0 ** np.arange(-2, DOUBLINGS)
    steps = steps.clip(family.lowest, family.highest)
    for stop in range(4, len(steps)):  # the first pair lies one and two widths away
        pair = steps[stop - 2 : stop]
        if pair[0] == pair[1] or rule.ceilings(pair)[0] < CLEAR_SHARE * alpha:
            break
    return list(steps[:stop])


def _acceptance(family: Family, rule: Ordering, ends: list[float | None]) -> list[Acceptance]:
    """Return the belt around the interval."""
    shown = [family.estimate, *(end for end in ends if end is not None and math.isfinite(end))]
    low, high = min(shown), max(shown)
    margin = MARGIN * (high - low) or EMPTY_MARGIN * family.width
    mu = np.linspace(max(low - margin, family.lowest), min(high + margin, family.highest), ROWS)
    return [
        Acceptance(mu=value, ranges=[(_finite(start), _finite(stop)) for start, stop in region])
        for value, region in zip(mu.tolist(), rule.regions(mu), strict=True)
    ]


def _finite(value: float | None) -> float | None:
    """Prepare a number for strict JSON, without the sign of a zero."""
    return round(float(value), DECIMALS) + 0 if value is not None and math.isfinite(value) else None
