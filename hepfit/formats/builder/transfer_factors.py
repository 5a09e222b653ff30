"""The polynomial of a transfer factor, as a formula over bins."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_count
from hepfit.workspace.formulas import quoted
from hepfit.workspace.spec import Formula

# Far beyond what data can determine.
HIGHEST_ORDER = 20


def bernstein(name: str, orders: Sequence[int], variables: Sequence[Floats]) -> Formula:
    """Return a polynomial of variables that run from 0 to 1, which is 1 if its coefficients are.

    They are called NAME_i, or NAME_i_j for two variables.
    """
    if not orders or len(orders) != len(variables):
        raise InputError(f"the transfer factor {name!r} needs one order for each of its variables")
    orders = [check_count(f"the order of {name!r}", order, 0, HIGHEST_ORDER) for order in orders]
    terms, constants = [], {}
    for powers in product(*(range(order + 1) for order in orders)):
        factors = [
            math.comb(order, power) * u**power * (1 - u) ** (order - power)
            for order, power, u in zip(orders, powers, variables, strict=True)
        ]
        suffix = "_".join(map(str, powers))
        constants[f"basis_{suffix}"] = np.prod(factors, axis=0).tolist()
        terms.append(f"{quoted(f'{name}_{suffix}')}*basis_{suffix}")
    return Formula(name, " + ".join(terms), constants)


def from_0_to_1(values: Floats, low: float, high: float) -> Floats:
    return (values - low) / ((high - low) or 1.0)
