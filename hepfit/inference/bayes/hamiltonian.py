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
    acceptance: float  # less the share of leaps that met a wall
    divergent: Bools


def move(
    target: Callable[[Floats], State],
    start: State,
    step: float,
    stretch: float,
    generator: np.random.Generator,
) -> Move:
    """Follow a path from each chain's state, and accept or reject its end."""
    chains = len(start.potential)
    leaps = min(math.ceil(stretch * generator.uniform(1.2, 2.4) / step), MOST_LEAPS)
    # A chain in a stiff corner gets out when its turn for short steps comes.
    steps = step * (1 - 0.85 * generator.random(chains) ** 3)
    momentum = generator.standard_normal(start.position.shape)
    energy = start.potential + column_dot(momentum, momentum) / 2
    state, bounces = start, 0.0
    for _ in range(leaps):
        halfway = momentum - steps * state.gradient / 2
        trial = target(state.position + steps * halfway)
        # At a wall, as where a rate would be negative, the path turns back.
        inside = np.isfinite(trial.potential)
        momentum = np.where(inside, halfway - steps * trial.gradient / 2, -momentum)
        state = _chosen(inside, trial, state)
        bounces += (1 - inside.mean()) / leaps
    error = state.potential + column_dot(momentum, momentum) / 2 - energy
    chance = np.nan_to_num(np.exp(-np.maximum(error, 0.0)))
    state = _chosen(generator.random(chains) < chance, state, start)
    return Move(state, float(chance.mean() - bounces), ~(error < DIVERGENT))


def hop(
    target: Callable[[Floats], State], start: State, hops: Floats, generator: np.random.Generator
) -> State:
    """Offer each chain a Metropolis step between separate peaks, which no path would cross."""
    chains = len(start.potential)
    chosen = hops[:, generator.integers(hops.shape[1], size=chains)]
    trial = target(start.position + chosen * generator.choice([-1, 1], chains))
    gain = start.potential - trial.potential
    return _chosen(np.log(generator.random(chains)) < gain, trial, start)


def _chosen(mask: Bools, new: State, old: State) -> State:
    return (
        new if mask.all() else State(*(np.where(mask, a, b) for a, b in zip(new, old, strict=True)))
    )


def tuned(step: float, last: Move, gain: float, caution: float) -> float:
    """Return a step that comes closer to the wanted acceptance, with no divergence."""
    excess = last.acceptance - ACCEPTANCE - caution * last.divergent.mean()
    return min(step * math.exp(gain * max(excess, -2.0)), 1.0)
