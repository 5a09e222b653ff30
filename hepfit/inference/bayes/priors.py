"""Priors on the parameter of interest."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, unknown
from hepfit.inference.bayes.jeffreys import jeffreys
from hepfit.inference.fitter import Fitter
from hepfit.inference.settings import PriorLike

# Each of these densities is a power of μ.
POWERS = {"flat": 0.0, "inverse-sqrt": -0.5, "log-flat": -1.0}
# A distribution's landmarks are its median, and the quantiles with these probabilities beyond them.
TAILS = np.array([1e-9, 1e-6, 1e-3, 0.02, 0.2])


@dataclass(frozen=True)
class Prior:
    """A density between two bounds, which need not be normalised."""

    name: str
    log_density: Callable[[Floats], Floats]
    lower: float
    upper: float
    proper: bool
    landmarks: tuple[float, ...] = ()  # where a grid needs points to resolve it

    @property
    def scale(self) -> float:
        """A μ that most of a proper prior lies below."""
        return max(self.landmarks[len(TAILS) : -2], default=self.upper)


def make_prior(prior: PriorLike, fitter: Fitter) -> Prior:
    """Return the prior that a user named, cut to the range of the POI."""
    whole = _named(prior, fitter) if isinstance(prior, str) else _distribution(prior)
    lower, upper = max(whole.lower, fitter.lowest), min(whole.upper, fitter.highest)
    if not lower < upper:
        raise InputError(
            f"the prior {whole.name} lies outside the range of {fitter.name}, "
            f"which is {fitter.lowest:g} to {fitter.highest:g}"
        )
    return replace(whole, lower=lower, upper=upper, proper=whole.proper or upper < math.inf)


def _named(text: str, fitter: Fitter) -> Prior:
    name, _, listed = (part.strip() for part in text.partition(":"))
    arguments, keywords = _numbers(text, listed)
    if (name := name.lower()) not in (*POWERS, "jeffreys"):
        return _distribution(_from_scipy(name, arguments, keywords))
    lower, upper = -math.inf, math.inf
    if arguments or keywords:
        if keywords or len(arguments) != 2 or not arguments[0] < arguments[1]:
            raise InputError(f"the prior {text!r} needs a rising range, as {name}:0.1,10")
        lower, upper = arguments
    label = f"{name}:{lower:g},{upper:g}" if arguments else name
    if name == "jeffreys":
        return Prior(label, jeffreys(fitter), lower, upper, proper=False)
    power = POWERS[name]
    if power == 0:
        return Prior(label, np.zeros_like, lower, upper, proper=False)
    if power == -1 and not 0 < lower < upper < math.inf:
        raise InputError(
            "a log-flat prior has infinite weight towards 0, which makes the posterior improper; "
            "give it a positive, finite range, as log-flat:0.1,10"
        )
    return Prior(label, lambda mu: power * np.log(mu), max(lower, 0.0), upper, proper=False)


def _numbers(text: str, listed: str) -> tuple[list[float], dict[str, float]]:
    """Split "2,scale=3" into the arguments and the keywords of a call."""
    pairs = [item.rpartition("=")[::2] for item in listed.split(",") if listed]
    try:
        keywords = {key.strip(): float(value) for key, value in pairs if key}
        return [float(value) for key, value in pairs if not key], keywords
    except ValueError:
        raise InputError(
            f"the prior {text!r} needs numbers after its colon, as in gamma:2,scale=1.5"
        ) from None


def _from_scipy(name: str, arguments: list[float], keywords: dict[str, float]) -> Any:
    from scipy import stats

    if not isinstance(family := vars(stats).get(name), stats.rv_continuous):
        raise InputError(
            f"{unknown('prior', name, [*POWERS, 'jeffreys'])}, or a continuous distribution of "
            "scipy.stats with its arguments, as gamma:2,scale=1.5"
        )
    try:
        return family(*arguments, **keywords)
    except TypeError:
        names = ", ".join(filter(None, [family.shapes, "loc, scale"]))
        raise InputError(f"the prior {name} takes the arguments {names}") from None


def _distribution(frozen: Any) -> Prior:
    """Wrap a frozen distribution of scipy.stats, of either of its two interfaces."""
    name = str(frozen)
    if hasattr(frozen, "dist") and hasattr(frozen, "logpdf"):
        values = [*map(str, frozen.args), *(f"{key}={item}" for key, item in frozen.kwds.items())]
        listed = ",".join(item.removesuffix(".0") for item in values)
        name = f"{frozen.dist.name}:{listed}".removesuffix(":")
    try:
        lower, upper = map(float, frozen.support())
        quantile = getattr(frozen, "ppf", None) or frozen.icdf
        marks = quantile(np.r_[TAILS, 0.5, 1 - TAILS[::-1]]) if lower < upper else [math.nan]
        valid = np.isfinite(frozen.logpdf(marks)).any()
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            "a prior is a name, or one continuous distribution of scipy.stats with its arguments, "
            f"as scipy.stats.gamma(2, scale=1.5); not {type(frozen).__name__}"
        ) from None
    if not valid:
        raise InputError(f"the prior {name} has no density: check its arguments")
    return Prior(name, frozen.logpdf, lower, upper, proper=True, landmarks=tuple(marks))
