"""Toys come in fixed blocks, so that no result depends on how the work is split.

Stored toys are identified by their block: a change to these functions needs a new store format.
"""

from typing import NamedTuple

import numpy as np

from hepfit.errors import InputError, check_count

# The relative Monte Carlo uncertainty that toys aim at, unless they are told otherwise.
PRECISION = 0.02


class Block(NamedTuple):
    """Some toys with random numbers of their own."""

    seed: int
    number: int
    size: int

    def key(self, name: str) -> str:
        """Return what a store calls this block of the job `name`."""
        return f"{name}~{self.seed}~{self.number}~{self.size}"


def divided(toys: int, size: int, seed: int) -> list[Block]:
    """Return the blocks of some toys. All but the last have the full `size`."""
    firsts = range(0, toys, size)
    return [Block(int(seed), n, min(size, int(toys) - first)) for n, first in enumerate(firsts)]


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
