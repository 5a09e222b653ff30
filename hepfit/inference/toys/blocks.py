"""Toys come in fixed blocks, so that no result depends on how the work is split.

Stored toys are identified by their block: a change to these functions needs a new store format.
"""

import math
import numbers

import numpy as np

from hepfit.errors import InputError
from hepfit.model.likelihood import Likelihood


def generator(seed: int, *stream: int) -> np.random.Generator:
    """Return the random numbers of the block that `stream` names."""
    check_seed(seed)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))


def digits(mu: float) -> int:
    """Name a stream by the digits of μ alone, so that a signal in other units gives equal toys."""
    return int(f"{abs(mu):.9e}"[:11].replace(".", ""))


def check_seed(seed: int) -> None:
    if not (isinstance(seed, numbers.Integral) and 0 <= seed < 2**63):
        raise InputError(f"the seed must be a whole number from 0 to 2^63 − 1, not {seed}")


def block_size(likelihood: Likelihood) -> int:
    """Return the toys in a block: enough to fill the minimiser's batch, and few enough to share."""
    size = likelihood.kernel.bins + int(likelihood.kernel.local.columns.stop)
    return 1 << min(max(round(15.5 - math.log2(size)), 7), 13)
