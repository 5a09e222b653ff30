"""Templates at several values of a mass or a width, and the yields between them."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import check_count
from hepfit.workspace.formulas import quoted


def piecewise_linear(parameter: str, templates: Mapping[float, Floats]) -> dict[str, Floats]:
    """Return each template by its weight, which is exactly 0 beyond its two neighbours."""
    nodes = sorted(templates)
    # Each ramp rises from 0 to 1 between two nodes. The outer ones run on beyond the range.
    ramps = [f"({quoted(parameter)} - {low!r})/{high - low!r}" for low, high in pairwise(nodes)]
    # A tie goes to the first argument, so on a node the slope is that of the piece above it.
    ramps[1:] = [f"max({ramp}, 0)" for ramp in ramps[1:]]
    ramps[:-1] = [f"min(1, {ramp})" for ramp in ramps[:-1]]
    weights = [f"({rise} - {fall})" for rise, fall in pairwise(["1", *ramps, "0"])]
    return {weight: templates[node] for weight, node in zip(weights, nodes, strict=True)}


def polynomial(parameter: str, templates: Mapping[float, Floats], degree: int) -> dict[str, Floats]:
    """Return the coefficients, by their powers, of each bin's least-squares polynomial."""
    degree = check_count("the degree of a morph", degree, 1, len(templates) - 1)
    low, high = min(templates), max(templates)
    centre, half_range = (low + high) / 2, (high - low) / 2
    powers = np.vander(
        (np.array(list(templates)) - centre) / half_range, degree + 1, increasing=True
    )
    coefficients = np.linalg.pinv(powers) @ np.array(list(templates.values()))
    scaled = f"(({quoted(parameter)} - {centre!r})/{half_range!r})"
    weights = ["1", scaled, *(f"{scaled}^{power}" for power in range(2, degree + 1))]
    return dict(zip(weights, coefficients, strict=True))
