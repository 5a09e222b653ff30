"""Toys come in fixed blocks, so that no result depends on how the work is split.

Stored toys are identified by their block: a change to these functions needs a new store format.
"""

import math

import numpy as np

from hepfit.errors import InputError, check_count
from hepfit.model.likelihood import Likelihood


def generator(seed: int, *stream: int) -> np.random.Generator:
    """Return the random numbers of the block that `stream` names."""
    return np.random.default_rng(np.random.SeedSequence(check_seed(seed), spawn_key=stream))


def digits(mu: float) -> int:
    """Name a stream by the digits of μ alone, so that a signal in other units gives equal toys."""
    return int(f"{abs(mu):.9e}"[:11].replace(".", ""))


def check_seed(seed: int) -> int:
    return check_count("the seed", seed, 0, 2**63 - 1)


def check_precision(precision: float) -> None:
    if not 1e-3 <= precision <= 0.5:
        raise InputError(f"the precision must be from 0.001 to 0.5, as 0.02; not {precision}")


def block_size(likelihood: Likelihood) -> int:
    """Return the toys in a block: enough to fill the minimiser's batch, and few enough to share."""
    size = likelihood.kernel.bins + int(likelihood.kernel.local.columns.stop)
    return 1 << min(max(round(15.5 - math.log2(size)), 7), 13)


def divided(toys: int, size: int) -> list[tuple[int, int]]:
    """Return the number of each block that some toys need, and how many of its toys they take."""
    return [(number, min(size, toys - first)) for number, first in enumerate(range(0, toys, size))]
