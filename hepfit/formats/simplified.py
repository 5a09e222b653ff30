"""Counting experiments and simplified likelihoods, from their numbers or from a JSON file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_choice
from hepfit.formats.builder.channels import ChannelBuilder
from hepfit.formats.builder.model import Builder
from hepfit.workspace.blinding import Blinding
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.moments import PREFIX, expansion
from hepfit.workspace.spec import Workspace

CHANNEL = "counts"
KEYS = ("signal", "background", "observed", "uncertainty", "covariance", "third_moments")
# The words of spey and SModelS.
SYNONYMS = {"data": "observed", "third_moment": "third_moments"}
# The matrix is dense, and each of its entries is held several times as a Python number.
MOST_BINS = 1000


def read_simplified(document: Mapping[str, Any], blind: Blinding | None) -> Workspace:
    """Return the workspace of a file with the arguments of `counting`, or of a `Simplified`."""
    if document.get("kind") == "simplified":
        document = {key: value for key, value in document.items() if key in KEYS}
    numbers: dict[str, Any] = {"signal": None}
    for key, value in document.items():
        check_choice("key of a simplified likelihood", SYNONYMS.get(key, key), KEYS)
        if SYNONYMS.get(key) in document:
            raise InputError(f"the keys {key!r} and {SYNONYMS[key]!r} mean the same; give one")
        numbers[SYNONYMS.get(key, key)] = value
    if blind and blind.hides(CHANNEL):
        numbers["observed"] = None
    return counting_workspace(**numbers)


def counting_workspace(
    signal: ArrayLike | None,
    background: ArrayLike,
    observed: ArrayLike | None = None,
    uncertainty: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    third_moments: ArrayLike | None = None,
) -> Workspace:
    """Return the workspace of `hepfit.counting`. Without a signal it has no POI."""
    if covariance is None and third_moments is not None:
        raise InputError("third moments need the covariance too")
    if covariance is not None and uncertainty is not None:
        raise InputError("give the uncertainty or the covariance, whose diagonal is its square")
    builder = Builder("" if signal is None else "mu")
    channel = builder.channel(CHANNEL, observed)
    if signal is not None:
        channel.sample("signal", signal).normfactor("mu")
    if covariance is not None:
        _add_correlated(builder, channel, background, covariance, third_moments)
    elif uncertainty is not None:
        channel.sample("background", background).shapesys("background_uncertainty", uncertainty)
    else:
        channel.sample("background", background)
    return builder.workspace


def _add_correlated(
    builder: Builder,
    channel: ChannelBuilder,
    background: ArrayLike,
    covariance: ArrayLike,
    third_moments: ArrayLike | None,
) -> None:
    """Add the background a + bθ + cθ², with θ as sums of independent systematics."""
    values = channel.binning.histogram(background, "the background").values
    if (bins := len(values)) > MOST_BINS:
        raise InputError(f"a simplified likelihood may have {MOST_BINS} bins, not {bins}")
    mean = _numbers("the background", values, (bins,))
    third = np.zeros(bins) if third_moments is None else third_moments
    matrix = _numbers("the covariance", covariance, (bins, bins))
    a, b, c, mixing = expansion(mean, matrix, _numbers("the third moments", third, (bins,)))
    names = [f"{PREFIX}{index}" for index in range(bins)]
    if c.any():
        nominal = np.where(a > 0, a, 1.0)
        weights = {f"w{index}": column for index, column in enumerate(mixing.T)}
        theta = " + ".join(f"{weight}*{name}" for weight, name in zip(weights, names, strict=True))
        constants = {"a": a / nominal, "b": b / nominal, "c": c / nominal} | weights
        sample = channel.sample("background", nominal)
        sample.formula(f"a + b*({theta}) + c*({theta})^2", constants=constants)
        for name in names:  # this declares a systematic, where a formula alone has free factors
            sample.normsys(name, 1.0)
    else:
        sample = channel.sample("background", mean)
        for name, column in zip(names, mixing.T, strict=True):
            sample.histosys(name, mean + b * column)
    for name in names:  # HistFactory's ±5 is no part of this likelihood
        builder.parameter(name, bounds=(None, None))


def _numbers(what: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    needed = f"{what} must be {' by '.join(map(str, shape))} numbers"
    try:
        array = np.array(values, dtype=float, ndmin=len(shape))
    except (TypeError, ValueError):
        raise InputError(needed) from None
    if array.shape != shape:
        raise InputError(f"{needed}, not {' by '.join(map(str, array.shape))}")
    if len(wrong := np.argwhere(~(abs(array) < LARGEST))):
        raise InputError(f"{what} of bin {wrong[0, 0]} is not finite")
    return array
