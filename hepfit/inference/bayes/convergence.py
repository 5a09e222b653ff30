"""Run chains until they agree with each other and a result is precise enough, or refuse."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.bayes.diagnostics import effective_size, r_hat
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.bayes.sampler import LONGEST_PATHS, MarkovChains
from hepfit.results.posteriors import Diagnostics

# The numbers wanted of a marginal likelihood, and the error that they may have.
Goal = Callable[[Marginal], tuple[Floats, float]]

# Above the first share of divergent paths the steps are shortened. Above the second the chains warm
# up again, and in the end fail.
MANY_DIVERGENT, MOST_DIVERGENT = 0.0015, 0.005
# The efforts of the further warm-ups, for chains that fare badly after the first.
RETRIES = (2, 4)
# Chains with a larger R-hat need a better frame, not just more draws.
UNMIXED = 1.1
# A nuisance parameter that needs this many times the draws of the POI gets the longest paths.
LAG = 2
# Below this step size each draw is dear, and the most draws fall in proportion.
SMALL_STEP = 0.15
# Chains grow by this much more than seems needed, and at most by this factor at a time.
MARGIN, MOST_GROWTH = 1.25, 4
# R-hat is taken from at most this many draws of a chain, evenly spaced.
R_HAT_DRAWS = 400
JACKKNIFE_GROUPS = 16


class Standard(NamedTuple):
    """What chains must reach, and in how many draws each."""

    poi_r_hat: float
    nuisance_r_hat: float
    first_draws: int
    most_draws: int


REPORTED = Standard(1.01, 1.05, 150, 6000)
# The bands' own noise, from the number of toys, is larger than anything that these could hide.
FOR_BANDS = Standard(1.05, 1.2, 45, 3000)


class Converged(NamedTuple):
    """A goal's values, averaged over the data sets, and their Monte Carlo errors."""

    values: Floats
    errors: Floats
    diagnostics: Diagnostics


def converge(chains: MarkovChains, goal: Goal, standard: Standard) -> Converged:
    """Lengthen the chains, or warm them up again, until they meet the standard and the goal."""
    laplace, retries = chains.target.laplace, list(RETRIES)
    rows = np.concatenate([[laplace.fitter.index], laplace.nuisances])
    allowed_r_hats = np.full(len(rows), standard.nuisance_r_hat)
    allowed_r_hats[0] = standard.poi_r_hat
    length = standard.first_draws
    while True:
        chains.draw(length - len(chains.thetas))
        thinned = np.stack(chains.thetas[:: 1 + length // R_HAT_DRAWS], axis=1)[rows]
        r_hats = r_hat(thinned, chains.sets)
        values, errors, allowed_error = _jackknife(chains, goal)
        # Both R-hat − 1 and a squared error fall as one over the length of the chains, so each
        # shortfall is the factor by which they must grow.
        shortfalls = (r_hats - 1) / (allowed_r_hats - 1)
        shortfall = max(shortfalls.max(), (errors.max() / allowed_error) ** 2)
        paths = length * chains.count
        divergent = chains.divergences > paths * (MANY_DIVERGENT if retries else MOST_DIVERGENT)
        if shortfall <= 1 and not divergent:
            return Converged(values, errors, _diagnostics(chains, r_hats))

        if shortfalls.max() > LAG * max(shortfalls[0], 1):
            chains.path_factor = LONGEST_PATHS
        affordable = standard.most_draws * min(chains.step_size / SMALL_STEP, 1)
        hopeless = length * shortfall > affordable
        # A forecast from short chains is rough, so even a hopeless run gets some way.
        longest = affordable / MOST_GROWTH if hopeless else affordable
        unmixed = hopeless and r_hats.max() > UNMIXED
        if retries and (divergent or unmixed):
            effort = retries.pop(0)
            if unmixed or chains.divergences > paths * MOST_DIVERGENT:
                chains.warm_up(effort)
            else:
                chains.shorten_steps()
            length = standard.first_draws
        elif not divergent and length < longest:
            length = math.ceil(length * min(MARGIN * shortfall, MOST_GROWTH))
        else:
            causes = []
            if divergent:
                causes.append(f"{chains.divergences} of {paths} paths diverged")
            if shortfalls.max() > 1:
                worst = np.where(shortfalls > 1, r_hats, 0.0).argmax()
                label = laplace.fitter.model.labels[rows[worst]]
                causes.append(f"R-hat of {label} is {r_hats[worst]:.3f}")
            raise _failure(causes, length)


def _diagnostics(chains: MarkovChains, r_hats: Floats) -> Diagnostics:
    mu = np.array([theta[chains.target.laplace.fitter.index] for theta in chains.thetas])
    return Diagnostics(
        chains=chains.count,
        draws=len(mu),
        ess=effective_size(mu, chains.sets),
        r_hat=float(r_hats[0]),
        worst_r_hat=float(r_hats.max()),
        divergences=chains.divergences,
    )


def _jackknife(chains: MarkovChains, goal: Goal) -> tuple[Floats, Floats, float]:
    """Leave out one group of chains at a time. They are independent, whatever their memory."""
    owner, place = np.divmod(np.arange(chains.count), chains.count // chains.sets)
    groups = min(JACKKNIFE_GROUPS, place.max() + 1)
    values, allowed_errors, variances = [], [], []
    for own in (owner == number for number in range(chains.sets)):
        value, allowed_error = goal(chains.marginal(own))
        rest = [goal(chains.marginal(own & (place % groups != out)))[0] for out in range(groups)]
        values.append(value)
        allowed_errors.append(allowed_error)
        variances.append(np.var(rest, axis=0) * (groups - 1))
    errors = np.sqrt(np.sum(variances, axis=0)) / chains.sets
    return np.mean(values, axis=0), errors, allowed_errors[0]


def _failure(causes: list[str], length: int) -> ComputationError:
    if not causes:
        return ComputationError(
            f"after {length} draws in each chain, the Monte Carlo error is still far from the "
            "goal; raise --precision, or choose a prior that ends before the posterior's long tail"
        )
    return ComputationError(
        f"the chains did not converge: {' and '.join(causes)}. The posterior has separate peaks or "
        "a narrow funnel; look for suspect templates with `hepfit inspect`, and fix or bound the "
        "parameters that the data cannot tell apart"
    )
