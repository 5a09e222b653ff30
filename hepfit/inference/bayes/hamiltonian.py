"""Hamiltonian Monte Carlo (Neal, arXiv:1206.1901), with all the chains in one batch.

The coordinates make the posterior nearly a unit Gaussian, whose orbits take the time 2π. So a path
of about a quarter of that gives a fresh draw, and no search for U-turns has to hold up the batch.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, column_dot

# The time of a path varies around π/2, so that no direction returns to its start every time.
PATH_TIMES = (1.2, 2.4)
# Where the steps are tiny the paths are cut short, so that hopeless chains fail soon.
MOST_STEPS = 100
# The step size is tuned to accept this share of the paths. Past 1, a unit Gaussian rejects many.
ACCEPTANCE, LARGEST_STEP = 0.8, 1.0
# Each chain shortens its steps by this share times the cube of a uniform number: mostly by little,
# but now and then by enough to leave a stiff corner.
JITTER = 0.85
# An error of this size in the energy shows that the steps are unstable.
DIVERGENT_ERROR = 1000.0
# The most that one bad move may count in the tuning of the step size.
LARGEST_DEFICIT = 2.0


class State(NamedTuple):
    """Where the chains are. The last axis of each array runs over them."""

    position: Floats
    potential: Floats  # −ln of the density; ∞ outside the domain
    gradient: Floats
    theta: Floats  # the model's parameters there


class Move(NamedTuple):
    """One transition of every chain."""

    state: State
    acceptance: float  # less the share of steps that met a wall, since those are wasted too
    divergent: Bools


Potential = Callable[[Floats], State]


def move(
    potential: Potential,
    start: State,
    step_size: float,
    path_factor: float,
    generator: np.random.Generator,
    most_steps: int = MOST_STEPS,
) -> Move:
    """Follow a path of leapfrog steps from each chain's state, and accept or reject its end."""
    chains = len(start.potential)
    steps = min(math.ceil(path_factor * generator.uniform(*PATH_TIMES) / step_size), most_steps)
    sizes = step_size * (1 - JITTER * generator.random(chains) ** 3)
    momentum = generator.standard_normal(start.position.shape)
    state, energy, wasted = start, _energy(start, momentum), 0.0
    for _ in range(steps):
        halfway = momentum - sizes * state.gradient / 2
        trial = potential(state.position + sizes * halfway)
        # At a wall, as where a rate would be negative, the chain stays and its momentum reverses.
        # Like a step, that is reversible and keeps volumes.
        inside = np.isfinite(trial.potential)
        momentum = np.where(inside, halfway - sizes * trial.gradient / 2, -momentum)
        state = _where(inside, trial, state)
        wasted += (1 - inside.mean()) / steps
    error = np.nan_to_num(_energy(state, momentum) - energy, nan=np.inf)
    chance = np.exp(-np.maximum(error, 0.0))
    state = _where(generator.random(chains) < chance, state, start)
    return Move(state, float(chance.mean() - wasted), error > DIVERGENT_ERROR)


def hop(potential: Potential, start: State, hops: Floats, generator: np.random.Generator) -> State:
    """Offer each chain a Metropolis step between separate peaks, which no path would cross."""
    chains = len(start.potential)
    chosen = hops[:, generator.integers(hops.shape[1], size=chains)]
    trial = potential(start.position + chosen * generator.choice([-1, 1], chains))
    accepted = np.log(generator.random(chains)) < start.potential - trial.potential
    return _where(accepted, trial, start)


def tuned_step_size(step_size: float, last: Move, gain: float, divergence_cost: float) -> float:
    """Return a step size that comes closer to the wanted acceptance, with no divergence."""
    excess = last.acceptance - ACCEPTANCE - divergence_cost * last.divergent.mean()
    return min(step_size * math.exp(gain * max(excess, -LARGEST_DEFICIT)), LARGEST_STEP)


def _energy(state: State, momentum: Floats) -> Floats:
    return state.potential + column_dot(momentum, momentum) / 2


def _where(chosen: Bools, new: State, old: State) -> State:
    if chosen.all():
        return new
    return State(*(np.where(chosen, *pair) for pair in zip(new, old, strict=True)))
