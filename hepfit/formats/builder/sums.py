"""A sample that is a sum of templates, each with a formula for its weight."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError

# No factor can fill an empty bin, so it is given this share of its largest template.
SEED = 1e-9


class Sum(NamedTuple):
    """Yields, and the formula with constants for each bin that multiplies them."""

    yields: Floats
    formula: str
    constants: dict[str, Floats]


def weighted_sum(nominal: Floats, terms: Mapping[str, Floats], where: str) -> Sum:
    """Write Σ weight × template as a factor on the `nominal` yields. `terms` are by weight."""
    largest = abs(np.array(list(terms.values()))).max(axis=0)
    if not np.isfinite(largest).all():
        raise InputError(f"{where}, bin {np.isfinite(largest).argmin()}: a yield is not finite")
    yields = np.where(abs(nominal) > SEED * largest, nominal, SEED * largest)
    divisor = np.where(yields == 0, 1.0, yields)
    return Sum(yields, *factor({weight: own / divisor for weight, own in terms.items()}))


def factor(terms: Mapping[str, Floats]) -> tuple[str, dict[str, Floats]]:
    """Return the formula and the constants of Σ weight × (a number in each bin)."""
    constants = {f"term {number}": own for number, own in enumerate(terms.values())}
    products = (f"{{{name}}}*{weight}" for name, weight in zip(constants, terms, strict=True))
    return " + ".join(products), constants
