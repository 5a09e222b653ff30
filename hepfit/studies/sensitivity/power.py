"""What a test of background against a given signal can find, before there are data."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import NEGLIGIBLE, Floats
from hepfit.errors import ComputationError, InputError, check_count, check_loaded
from hepfit.files import PathLike
from hepfit.inference.expectation import Experiment
from hepfit.inference.records import record
from hepfit.inference.settings import AsimovKind, Settings
from hepfit.inference.toys.blocks import check_seed
from hepfit.inference.toys.bounds import toy_bound_notes
from hepfit.inference.toys.engine import Engine
from hepfit.inference.validity import few_event_notes
from hepfit.model.model import Model
from hepfit.model.signal import is_searched_for
from hepfit.names import MinimizerName
from hepfit.results.notes import Note
from hepfit.results.power import Cut, Decision, Performance, Power, Stakes
from hepfit.studies.sensitivity.outcomes import Outcomes, enumerated, thrown
from hepfit.studies.sensitivity.reach import asimov_significance, reach
from hepfit.workspace.checks import LARGEST
from hepfit.workspace.poisson import poisson_deviance

if TYPE_CHECKING:
    from distributed import Client

FEWEST_TOYS, MOST_TOYS = 10, 10**6
# By default two blocks of toys are thrown, if that number lies in this range.
DEFAULT_TOYS = 1000, 20_000
MOST_POINTS = 400
# The smallest size of a test, which is 7σ; and the relative change of a rate that is only rounding.
SMALLEST_SIZE, ROUNDING = 1e-12, 1e-12
# An infinite divergence counts as this, when the toys are spread between the hypotheses.
LARGEST_DIVERGENCE = 1e6


def power(
    model: Model,
    mu: float = 1.0,
    *,
    size: float = 0.05,
    losses: tuple[float, float] | None = None,
    signal_probability: float | None = None,
    asimov: AsimovKind | None = None,
    toys: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
) -> Power:
    """Describe the likelihood-ratio tests of μ = 0 against the signal strength `mu`.

    The cut on ln L(μ, θ)/L(0, θ) at the true θ has the most power for its size (Neyman and Pearson,
    1933). The same cut with θ fitted under each hypothesis is what an experiment can make.

    Parameters
    ----------
    model
        What `load` returns.
    mu
        The signal strength to find.
    size
        The largest allowed probability of a false discovery.
    losses
        The losses of a false discovery and of a missed signal. They give the minimax cut.
    signal_probability
        The prior probability of the signal. It gives the cut of least expected loss.
    asimov
        The true nuisance parameters: "prefit", or "postfit" for the background's fit to the data.
        The default is "prefit", unless only the signal regions are blinded.
    toys
        The number for each hypothesis, where the outcomes cannot be summed exactly.
    seed, workers, scheduler, store, minimizer
        As in `limit`.

    Returns
    -------
    Power
        The tests `neyman_pearson` and `profiled`, each with its `cut` and ROC curve, the
        divergences, and the `reach` for 3σ and 5σ, which is asymptotic.

    Raises
    ------
    InputError
        If an option is out of range, or the POI is constrained.
    ComputationError
        If `mu` changes no rate, or the fits of over a tenth of the toys fail.

    Examples
    --------
    >>> cut = hepfit.power(hepfit.counting([3], [1.5])).neyman_pearson.cut
    >>> round(cut.size, 4), round(cut.power, 4)
    (0.0186, 0.4679)
    """
    check_loaded(model, Model)
    _check(mu, size, toys, seed)
    stakes = _stakes(losses, signal_probability)
    asimov = asimov or ("postfit" if model.has_control_fit else "prefit")
    experiment = Experiment(model, asimov, mu, minimizer)
    fitter, truth = experiment.fitter, experiment.truth(0.0)
    if model.parameters[fitter.index].constraint:
        raise InputError(f"{fitter.name} is constrained, but a test needs a free signal strength")
    if not is_searched_for(model):
        raise InputError(f"{fitter.name} is no signal strength, and its value 0 is no hypothesis")
    rates = np.hstack([model.asimov(fitter.with_mu(truth, value)).counts for value in (0.0, mu)])
    if np.allclose(rates[:, 0], rates[:, 1], rtol=ROUNDING, atol=0):
        raise ComputationError(
            f"{fitter.name} = {mu:g} changes no rate, so no test can see it; check the signal's "
            "yields, or raise --test-poi"
        )
    divergences = _divergence(*rates.T[::-1]), _divergence(*rates.T)
    settings = Settings(seed=seed, workers=workers, scheduler=scheduler, store=store)
    with Engine(fitter, settings, {"calculation": "power", "asimov": experiment.kind}) as engine:
        if (exact := enumerated(rates)) and engine.sampler.active.sum() == 1:
            simple, profiled, count, failed = exact, exact, 0, 0
        else:
            count = int(toys or np.clip(2 * engine.sampler.block_size, *DEFAULT_TOYS))
            separation = math.sqrt(2 * min(*divergences, LARGEST_DIVERGENCE))
            ratio, profiled_ratio, weights = thrown(engine, truth, float(mu), separation, count)
            simple = exact or Outcomes(ratio, weights, exact=False)
            profiled, failed = _converged(profiled_ratio, weights)
    notes = toy_bound_notes(fitter, [truth, fitter.with_mu(truth, mu)])
    if failed:
        text = f"the fits of {failed} toys failed, which widens the errors of the profiled test"
        notes.append(Note(text, "convergence"))
    if not (bounded := math.isfinite(divergences[0])):
        text = "a bin has signal and no background, so one event there is a discovery"
        notes.append(Note(text, "few-events"))
    elif few_event_notes({experiment: mu}):
        text = (
            "few events carry the sensitivity, so the asymptotic figures are rough; "
            "`hepfit significance --inject MU` checks one with toys"
        )
        notes.append(Note(text, "few-events"))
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
        **record(fitter, notes),
    )


def _check(mu: float, size: float, toys: int | None, seed: int) -> None:
    check_seed(seed)
    if not 0 < mu < LARGEST:
        raise InputError(f"the signal strength to test must be positive and finite, not {mu}")
    if not SMALLEST_SIZE <= size < 1:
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
    background, signal = weights[:, ~good].sum(axis=1).tolist()
    weights = weights[:, good] / weights[:, good].sum(axis=1)[:, None]
    outcomes = Outcomes(statistic[good], weights, exact=False, lost=(background, signal))
    return outcomes, int((~good).sum())


def _performance(
    outcomes: Outcomes, size: float, stakes: Stakes | None, bounded: bool
) -> Performance:
    _, sizes, powers, missed = outcomes.curve

    def cut(index: int) -> Cut:
        found = outcomes.cut(index)
        # Only the floor on rates keeps finite the ratio of an outcome that background cannot give.
        if not bounded and found.size <= NEGLIGIBLE:
            return replace(found, threshold=None, size=0.0, size_error=0.0)
        return found

    def best(losses: Floats) -> Decision:
        return Decision(cut=cut(int(losses.argmin())), loss=float(losses.min()))

    minimax = least = None
    if stakes:
        risks = np.array([stakes.false_discovery * sizes, stakes.missed_signal * missed])
        minimax = best(risks.max(axis=0))
        if probability := stakes.signal_probability:
            least = best(np.array([1 - probability, probability]) @ risks)
    levels = np.linspace(0, 1, MOST_POINTS // 4)
    marks = [sizes.searchsorted(item) for item in (levels, SMALLEST_SIZE**levels)]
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
