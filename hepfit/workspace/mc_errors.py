"""The statistical errors of a simulated sample, whichever modifier holds them."""

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.workspace.spec import MCStat, Sample, ShapeSys, StatError


def _holder(sample: Sample) -> MCStat | StatError | ShapeSys | None:
    """A shapesys may be any uncertainty of single bins, so it counts only if it is alone."""
    own = [item for item in sample.modifiers if isinstance(item, MCStat | StatError | ShapeSys)]
    return min(own, key=lambda item: isinstance(item, ShapeSys), default=None)


def mc_errors(sample: Sample) -> Floats:
    """Return the error of each bin in events, or 0 if the sample has none."""
    if (holder := _holder(sample)) is None:
        return np.zeros(len(sample.data))
    return np.array(holder.data.errors if isinstance(holder, MCStat) else holder.data, float)


def with_mc_errors(sample: Sample, errors: Floats) -> Sample:
    """Return the sample with other errors, if it has any."""
    if (old := _holder(sample)) is None:
        return sample
    values = errors.tolist()
    new = replace(old, data=replace(old.data, errors=values) if isinstance(old, MCStat) else values)
    return replace(sample, modifiers=[new if item is old else item for item in sample.modifiers])
