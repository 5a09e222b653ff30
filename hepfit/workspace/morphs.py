"""Combine splits a shape variation into a change of area and a change of shape."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.workspace.spec import Factors, Morph

NEGLIGIBLE_AREA = 1e-3


def area_factors(morph: Morph, nominal: list[float]) -> Factors:
    """Return the factors on the sample's area at θ = ±1."""
    if morph.hist_mode == 2:
        return Factors(1.0, 1.0)
    hi, lo = sum(morph.hi_data) / sum(nominal), sum(morph.lo_data) / sum(nominal)
    if max(abs(hi - 1), abs(lo - 1)) < NEGLIGIBLE_AREA:
        return Factors(1.0, 1.0)
    return Factors(hi**morph.scale, lo**morph.scale)


def unit_templates(morphs: Sequence[Morph], nominal: Floats) -> Floats:
    """Return the up and down templates without their `area_factors`, as (2, bins).

    The bins of the morphs lie end to end, and so do those of their `nominal` yields.
    """
    sides = [item.hi_data for item in morphs], [item.lo_data for item in morphs]
    templates = np.array([np.fromiter(chain.from_iterable(side), float) for side in sides])
    lengths = np.array([len(item.hi_data) for item in morphs])
    starts = lengths.cumsum() - lengths
    areas = np.add.reduceat(templates, starts, axis=1)
    rescaled = np.array([item.hist_mode != 2 for item in morphs])
    ratios = np.divide(
        np.add.reduceat(nominal, starts), areas, out=np.ones_like(areas), where=rescaled
    )
    result: Floats = templates * ratios.repeat(lengths, axis=1)
    return result


def compounded(first: Morph, second: Morph, nominal: list[float]) -> Morph:
    """Return the one linear morph that acts as two of the same scale and parameter do."""
    yields = np.array(nominal)
    hi, lo = unit_templates([first], yields) + unit_templates([second], yields) - yields
    for morph in (first, second):
        factors = area_factors(replace(morph, scale=1.0), nominal)
        hi, lo = hi * factors.hi, lo * factors.lo
    return replace(first, hi_data=hi.tolist(), lo_data=lo.tolist())
