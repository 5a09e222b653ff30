"""What a test of background against a given signal can find, before there are data."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, check_count, check_loaded
from hepfit.inference.expectation import AsimovKind, Experiment
from hepfit.inference.toys.blocks import check_seed
from hepfit.inference.toys.fits import check_failures
from hepfit.inference.toys.sampler import Sampler
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.constraints import poisson_deviance
from hepfit.model.model import Model
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.parallel import Pool
from hepfit.results.power import Cut, Decision, Performance, Power, Stakes
from hepfit.studies.sensitivity.outcomes import (
    Outcomes,
    enumerated,
    log_ratio,
    profiled_ratio,
    thrown,
)
from hepfit.studies.sensitivity.reach import asimov_significance, reach

FEWEST_TOYS, MOST_TOYS = 10, 10**6
MOST_FAILED = 0.02
MOST_POINTS = 400


def power(
    model: Model,
    mu: float = 1.0,
    *,
    size: float = 0.05,
    losses: tuple[float, float] | None = None,
    signal_probability: float | None = None,
    asimov: AsimovKind = "prefit",
    toys: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    minimizer: MinimizerName = "newton",
) -> Power:
    """Describe the likelihood-ratio tests of μ = 0 against the signal strength `mu`.

    The options that are not listed here are those of `limit`.

    Parameters
    ----------
    size
        The largest allowed probability of a false discovery.
    losses
        The losses of a false discovery and of a missed signal. They give the minimax cut.
    signal_probability
        The prior probability of the signal. It gives the cut of least expected loss.
    asimov
        The true nuisance parameters: "prefit", or "postfit" for the background's fit to the data.
    toys
        The number for each hypothesis, where the outcomes cannot be summed exactly.
    """
    check_loaded(model, Model)
    _check(mu, size, toys, seed)
    stakes = _stakes(losses, signal_probability)
    experiment = Experiment(model, asimov, mu, minimizer)
    fitter, truth = experiment.fitter, experiment.truth(0.0)
    if model.parameters[fitter.index].constraint:
        raise InputError(f"{fitter.name} is constrained, but a test needs a free signal strength")
    rates = np.hstack([model.asimov(fitter.with_mu(truth, value)).counts for value in (0.0, mu)])
    if np.allclose(rates[:, 0], rates[:, 1], rtol=1e-12, atol=0):
        raise ComputationError(
            f"{fitter.name} = {mu:g} changes no rate, so no test can see it; check the signal's "
            "yields, or raise --test-poi"
        )
    divergences = _divergence(*rates.T[::-1]), _divergence(*rates.T)
    sampler = Sampler.of(fitter)
    nuisances = sampler.active.sum() > 1
    if (exact := enumerated(rates)) and not nuisances:
        simple, profiled, count, failed = exact, exact, 0, 0
    else:
        count = int(toys or np.clip(2 * sampler.block_size, 1000, 20_000))
        separation = math.sqrt(2 * min(*divergences, 1e6))
        data, weights = thrown(fitter, truth, mu, separation, count, seed)
        statistic = log_ratio(data.counts, rates)
        simple = exact or Outcomes(statistic, weights, exact=False)
        if nuisances:
            with Pool(workers, scheduler) as pool:
                statistic = profiled_ratio(fitter, truth, mu, data, pool)
        profiled, failed = _converged(statistic, weights)
    notes = [f"the fits of {failed} toys failed; the profiled test leaves them out"] * bool(failed)
    if bounded := math.isfinite(divergences[0]):
        rough = "few events carry the sensitivity, so the asymptotic 3σ and 5σ figures are rough"
        notes += [rough] * bool(experiment.few_events(mu, share=0.0))
    else:
        notes.append("a bin has signal and no background, so one event there is a discovery")
    return Power(
        mu=float(mu),
        size=float(size),
        neyman_pearson=_performance(simple, size, stakes, bounded),
        profiled=_performance(profiled, size, stakes, bounded),
        divergence=divergences[0] if bounded else None,
        reverse_divergence=divergences[1] if math.isfinite(divergences[1]) else None,
        pinsker_bound=min(math.sqrt(min(divergences) / 2), 1.0),
        significance=asimov_significance(fitter, truth, mu) if bounded else None,
        reach=reach(fitter, truth, mu) if bounded else [],
        stakes=stakes,
        asimov=experiment.kind,
        toys=count,
        failed_toys=failed,
        seed=int(seed),
        **fitter.record(notes),
    )


def _check(mu: float, size: float, toys: int | None, seed: int) -> None:
    check_seed(seed)
    if not 0 < mu < 1e30:
        raise InputError(f"the signal strength to test must be positive and finite, not {mu}")
    if not 1e-12 <= size < 1:
        raise InputError(f"the size is a probability from 1e-12 to below 1, as 0.05; not {size}")
    if toys is not None:
        check_count("the number of toys", toys, FEWEST_TOYS, MOST_TOYS)


def _stakes(losses: tuple[float, float] | None, probability: float | None) -> Stakes | None:
    if losses is None and probability is None:
        return None
    if probability is not None and not 0 < probability < 1:
        raise InputError(f"the signal's probability must lie between 0 and 1, not {probability}")
    losses = (1.0, 1.0) if losses is None else losses
    if np.shape(losses) != (2,) or not all(0 < loss < math.inf for loss in losses):
        raise InputError(
            "give two positive losses, of a false discovery and of a missed signal, as 10,1"
        )
    return Stakes(
        false_discovery=float(losses[0]),
        missed_signal=float(losses[1]),
        signal_probability=probability and float(probability),
    )


def _divergence(rates: Floats, others: Floats) -> float:
    """Return the Kullback-Leibler divergence of one set of Poisson counts from another."""
    if ((others == 0) & (rates > 0)).any():
        return math.inf
    return max(float(poisson_deviance(rates[:, None], others[:, None])[0]), 0.0)


def _converged(statistic: Floats, weights: Floats) -> tuple[Outcomes, int]:
    """Return the toys whose fits converged, and the number of the others."""
    good = np.isfinite(statistic)
    check_failures(failed := int((~good).sum()), len(good), MOST_FAILED)
    weights = weights[:, good] / weights[:, good].sum(axis=1)[:, None]
    return Outcomes(statistic[good], weights, exact=False), failed


def _performance(
    outcomes: Outcomes, size: float, stakes: Stakes | None, bounded: bool
) -> Performance:
    _, sizes, powers, missed = outcomes.curve

    def cut(index: int) -> Cut:
        found = outcomes.cut(index)
        # Only the floor on rates keeps finite the ratio of an outcome that background cannot give.
        return (
            found
            if bounded or found.size > NEGLIGIBLE
            else replace(found, threshold=None, size=0.0, size_error=0.0)
        )

    def best(losses: Floats) -> Decision:
        return Decision(cut=cut(int(losses.argmin())), loss=float(losses.min()))

    minimax = least = None
    if stakes:
        risks = np.array([stakes.false_discovery * sizes, stakes.missed_signal * missed])
        minimax = best(risks.max(axis=0))
        if probability := stakes.signal_probability:
            least = best(np.array([1 - probability, probability]) @ risks)
    levels = np.linspace(0, 1, MOST_POINTS // 4)
    marks = [sizes.searchsorted(item) for item in (levels, 1e-12**levels)]
    shown = np.unique(np.concatenate([*marks, powers.searchsorted(levels), [len(sizes)]]))
    shown = np.arange(len(sizes)) if len(sizes) <= MOST_POINTS else shown.clip(0, len(sizes) - 1)
    return Performance(
        cut=cut(int(sizes.searchsorted(size, side="right")) - 1),
        best_gain=float((powers - sizes).max()),
        exact=outcomes.exact,
        sizes=sizes[shown].tolist(),
        powers=powers[shown].tolist(),
        minimax=minimax,
        least_expected_loss=least,
    )
