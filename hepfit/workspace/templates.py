"""A histosys lists its yields in every bin, or only in the `bins` that it changes."""

from array import array
from typing import Any, TypeVar

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from hepfit.arrays import Floats, Ints
from hepfit.workspace.spec import HistoSys, Modifier, Sample, Templates

AnyModifier = TypeVar("AnyModifier", bound=Modifier)


def changed_bins(templates: Templates, nominal: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the bins in which the templates may differ from `nominal`, and their yields there."""
    up, down = np.asarray(templates.hi_data, float), np.asarray(templates.lo_data, float)
    if templates.bins is not UNSET:
        return np.asarray(templates.bins, np.intp), up, down
    bins = np.flatnonzero((up != nominal) | (down != nominal))
    return bins, up[bins], down[bins]


def compact(up: Floats, down: Floats, nominal: Floats) -> Templates:
    """Return templates of the bins that change, in arrays: a list takes four times the memory."""
    bins = np.flatnonzero((up != nominal) | (down != nominal))
    arrays: list[Any] = [array(x.dtype.char, x.tobytes()) for x in (up[bins], down[bins], bins)]
    return Templates(*arrays)


def in_every_bin(modifier: AnyModifier, sample: Sample) -> AnyModifier:
    """Return the modifier, with any templates listed for every bin."""
    if not isinstance(modifier, HistoSys) or modifier.data.bins is UNSET:
        return modifier
    up, down = list(sample.data), list(sample.data)
    data = modifier.data
    for index, high, low in zip(modifier.data.bins, data.hi_data, data.lo_data, strict=True):
        up[index], down[index] = high, low
    return replace(modifier, data=Templates(up, down))
