"""Data that a user gives to a compiled model."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from hepfit.arrays import Bools, Floats
from hepfit.errors import InputError, check_choice
from hepfit.model.likelihood import Data
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.spec import Observation, Workspace


def checked_data(
    data: Data | Mapping[str, ArrayLike], workspace: Workspace, own: Data, blinded: Bools
) -> Data:
    """Return one data set. What a mapping of channels to counts leaves out stays as in `own`."""
    if isinstance(data, Data):
        return Data(
            _counts("the counts", data.counts, len(own.counts)),
            _numbers("the auxiliary data", data.auxiliary, len(own.auxiliary)),
        )
    if not isinstance(data, Mapping):
        raise InputError("give the data as {channel: counts}, or as a hepfit.Data")
    for name in data:
        check_choice("channel", name, [channel.name for channel in workspace.channels])
    counts, first = own.counts.copy(), 0
    for channel in workspace.channels:
        if channel.name in data:
            what = f"the counts of channel {channel.name!r}"
            counts[first : first + channel.bins] = _counts(what, data[channel.name], channel.bins)
        elif blinded[first : first + channel.bins].any():
            raise InputError(f"the model is blind, so channel {channel.name!r} needs counts too")
        first += channel.bins
    return Data(counts, own.auxiliary)


def with_counts(workspace: Workspace, counts: list[float]) -> Workspace:
    """Return the workspace with other observations, given in the order of its bins."""
    remaining = iter(counts)
    observations = [
        Observation(channel.name, list(islice(remaining, channel.bins)))
        for channel in workspace.channels
    ]
    return replace(workspace, observations=observations)


def _counts(what: str, values: ArrayLike, size: int) -> Floats:
    counts = _numbers(what, values, size)
    if counts.min() < 0:
        raise InputError(f"{what}: that of bin {counts.argmin()} is negative")
    return counts


def _numbers(what: str, values: ArrayLike, size: int) -> Floats:
    try:
        column = np.array(values, dtype=float).reshape(-1, 1)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers") from None
    if len(column) != size:
        raise InputError(f"{what} have length {len(column)}, but need {size}")
    if not (abs(column) < LARGEST).all():
        raise InputError(f"{what} hold a number that is not finite")
    return column
