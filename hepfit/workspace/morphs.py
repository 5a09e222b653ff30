"""Combine splits a shape variation into a change of area and a change of shape."""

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


def unit_templates(morph: Morph, nominal: list[float]) -> Floats:
    """Return the up and down templates without their `area_factors`, as (2, bins)."""
    templates = np.array([morph.hi_data, morph.lo_data])
    if morph.hist_mode == 2:
        return templates
    result: Floats = templates * (sum(nominal) / templates.sum(axis=1, keepdims=True))
    return result


def compounded(first: Morph, second: Morph, nominal: list[float]) -> Morph:
    """Return the one linear morph that acts as two of the same scale and parameter do."""
    hi, lo = unit_templates(first, nominal) + unit_templates(second, nominal) - nominal
    for morph in (first, second):
        factors = area_factors(replace(morph, scale=1.0), nominal)
        hi, lo = hi * factors.hi, lo * factors.lo
    return replace(first, hi_data=hi.tolist(), lo_data=lo.tolist())
