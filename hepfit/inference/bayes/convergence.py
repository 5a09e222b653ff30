"""Run chains until they agree with each other and a result is precise enough, or refuse."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.bayes.diagnostics import effective_size, r_hat
from hepfit.inference.bayes.frames import centred
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.bayes.sampler import Sampler
from hepfit.results.posteriors import Diagnostics

# The numbers wanted of a marginal likelihood, and the error that they may have.
Goal = Callable[[Marginal], tuple[Floats, float]]

# Above the first share of divergent paths the steps are shortened; above the second is a failure.
MANY_DIVERGENT, MOST_DIVERGENT = 0.0015, 0.005
# The lengths of the further warm-ups, for chains that fare badly after the first.
RETRIES = (2, 4)


class Standard(NamedTuple):
    """What chains must reach."""

    poi: float  # the largest R-hat of μ
    others: float  # and of any nuisance parameter
    first_steps: int
    most_steps: int


REPORTED = Standard(1.01, 1.05, 150, 6000)
# The bands' own noise, from the number of toys, is larger than anything that these could hide.
TOYS = Standard(1.05, 1.2, 45, 3000)


def converge(
    sampler: Sampler, goal: Goal, standard: Standard
) -> tuple[Floats, Floats, Diagnostics]:
    """Return the goal's values, averaged over the data sets, and their Monte Carlo errors."""
    laplace, retries = sampler.target.laplace, list(RETRIES)
    rows = np.concatenate([[laplace.fitter.index], laplace.nuisances])
    limits = np.where(rows == laplace.fitter.index, standard.poi, standard.others)
    steps = standard.first_steps
    while True:
        sampler.draw(steps - len(sampler.thetas))
        draws = np.stack(sampler.thetas, axis=1)[rows]
        draws = centred(draws, sampler.sets)[1].reshape(draws.shape)
        ratios = np.nan_to_num(r_hat(draws[:, :: 1 + steps // 400]), nan=10.0)
        values, errors, allowed = _jackknife(sampler, goal)
        # Both R-hat − 1 and a squared error fall as one over the length of the chains.
        shortfalls = (ratios - 1) / (limits - 1)
        shortfall = max(shortfalls.max(), (errors.max() / allowed) ** 2)
        share = sampler.divergences / draws[0].size
        divergent = share > (MANY_DIVERGENT if retries else MOST_DIVERGENT)
        if shortfall <= 1 and not divergent:
            return (
                values,
                errors,
                Diagnostics(
                    chains=sampler.chains,
                    draws=steps,
                    ess=effective_size(draws[0]),
                    r_hat=float(ratios[0]),
                    worst_r_hat=float(ratios.max()),
                    divergences=sampler.divergences,
                ),
            )
        if shortfalls.max() > 2 * max(shortfalls[0], 1):
            # A nuisance parameter creeps along a curved ridge, where longer paths pay.
            sampler.stretch = 3.0
        # Short leaps make each draw dear.
        most = standard.most_steps * min(sampler.step / 0.15, 1)
        hopeless = steps * shortfall > most
        if retries and (divergent or (hopeless and ratios.max() > 1.1)):
            sampler.warm_up(retries.pop(0))
            steps = standard.first_steps
        elif not divergent and steps < most / (4 if hopeless else 1):
            steps = math.ceil(steps * min(1.25 * shortfall, 4))
        else:
            worst = (ratios * (shortfalls > 1)).argmax()
            causes = {
                f"{sampler.divergences} of {draws[0].size} paths diverged": divergent,
                f"R-hat of {laplace.fitter.model.labels[rows[worst]]} is {ratios[worst]:.3f}": (
                    shortfalls[worst] > 1
                ),
            }
            raise _failure([cause for cause, found in causes.items() if found], steps)


def _jackknife(sampler: Sampler, goal: Goal) -> tuple[Floats, Floats, float]:
    """Leave out one group of chains at a time. They are independent, whatever their memory."""
    owner, place = np.divmod(np.arange(sampler.chains), sampler.chains // sampler.sets)
    groups = min(16, place.max() + 1)

    def without(group: int) -> tuple[Floats, float]:
        kept = place % groups != group
        found = [goal(sampler.marginal(1.0 * kept * (owner == n))) for n in range(sampler.sets)]
        return np.mean([values for values, _ in found], axis=0), found[0][1]

    values, allowed = without(-1)
    spread = np.std([without(group)[0] for group in range(groups)], axis=0)
    return values, spread * math.sqrt(groups - 1), allowed


def _failure(causes: list[str], steps: int) -> ComputationError:
    if not causes:
        return ComputationError(
            f"after {steps} draws in each chain, the Monte Carlo error is still far from the "
            "goal; raise --precision, or choose a prior that ends before the posterior's long tail"
        )
    return ComputationError(
        f"the chains did not converge: {' and '.join(causes)}. The posterior has separate peaks or "
        "a narrow funnel; look for suspect templates with `hepfit inspect`, and fix or bound the "
        "parameters that the data cannot tell apart"
    )
