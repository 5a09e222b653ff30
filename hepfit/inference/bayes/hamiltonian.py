"""Hamiltonian Monte Carlo, with all the chains in one batch.

The coordinates make the posterior nearly a unit Gaussian, whose orbits take 2π. So a path of about
a quarter of that gives a fresh draw, and no search for U-turns has to hold up the batch.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, column_dot
from hepfit.inference.bayes.target import State

ACCEPTANCE = 0.8
MOST_LEAPS = 100
# An error of this size in the energy shows that the leaps are unstable.
DIVERGENT = 1000.0


class Move(NamedTuple):
    """One transition of every chain."""

    state: State
    acceptance: float  # among the paths that did not end beyond a wall
    divergent: Bools


def move(
    target: Callable[[Floats], State], start: State, step: float, generator: np.random.Generator
) -> Move:
    """Follow a path from each chain's state, and accept or reject its end."""
    chains = len(start.potential)
    leaps = min(math.ceil(generator.uniform(1.2, 2.4) / step), MOST_LEAPS)
    # A chain in a stiff corner gets out when its turn for short steps comes.
    steps = step * (1 - 0.85 * generator.random(chains) ** 3)
    momentum = generator.standard_normal(start.position.shape)
    energy = start.potential + column_dot(momentum, momentum) / 2
    state, inside, divergent = start, np.ones(chains, dtype=bool), np.zeros(chains, dtype=bool)
    for _ in range(leaps):
        momentum -= steps * state.gradient / 2
        state = target(state.position + steps * momentum)
        momentum -= steps * state.gradient / 2
        kinetic = column_dot(momentum, momentum) / 2
        error = state.potential + kinetic - energy
        # Beyond a wall, as where a rate is negative, the energy has no meaning.
        inside &= np.isfinite(state.potential)
        divergent |= inside & ~(error < DIVERGENT)
    chance = np.nan_to_num(np.exp(-np.maximum(error, 0.0)))
    accepted = generator.random(chains) < chance
    state = State(*(np.where(accepted, new, old) for new, old in zip(state, start, strict=True)))
    # A calm path that ends beyond a wall says nothing against the step.
    telling = np.isfinite(error) | ~(kinetic < len(momentum) + DIVERGENT)
    return Move(state, float(chance.sum() / max(telling.sum(), 1)), divergent)


def tuned(step: float, last: Move, gain: float, caution: float) -> float:
    """Return a step that comes closer to the wanted acceptance, with no divergence."""
    excess = last.acceptance - ACCEPTANCE - caution * last.divergent.mean()
    return min(step * math.exp(gain * max(excess, -2.0)), 1.0)
