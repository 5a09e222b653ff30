"""Goodness of fit: the saturated likelihood ratio, Pearson's χ² and Kolmogorov-Smirnov."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Floats
from hepfit.errors import InputError, check_count, check_loaded
from hepfit.files import PathLike
from hepfit.inference.best_fit import BestFit
from hepfit.inference.control import control_regions
from hepfit.inference.settings import Settings
from hepfit.inference.toys import fits
from hepfit.inference.toys.blocks import check_seed
from hepfit.inference.toys.bounds import toy_bound_notes
from hepfit.inference.toys.engine import Drawn, Engine, Measurement, failures
from hepfit.inference.toys.sampler import Sampler
from hepfit.minimize import TOY, Minima, Policy
from hepfit.model.auxiliary import constrained
from hepfit.model.likelihood import Data
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.goodness import ChannelGoodness, Goodness, Statistic
from hepfit.results.notes import Note
from hepfit.studies.channels import channel_bins
from hepfit.workspace.poisson import poisson_deviance

if TYPE_CHECKING:
    from distributed import Client

# χ² describes bins that expect at least this many events.
FEW_EVENTS = 5
MOST_TOYS = 1_000_000
# By Cochran's rule, χ² holds while at most this share of the bins have few events.
FEW_SHARE = 0.2
# With more degrees of freedom, the statistic of toys spreads by over 8, and rougher fits will do.
MANY_DOF = 30
ROUGH = Policy(5e-3)
# A toy is then searched for lower minima only if it lies this little above the data in −2 ln L.
# The others would stay on their side.
WITHIN_REACH = 4.0


def gof(
    model: Model,
    *,
    toys: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    store: PathLike | None = None,
    minimizer: MinimizerName = "newton",
) -> Goodness:
    """Test how well the best fit describes the data, in total and channel by channel.

    The main statistic is −2 ln(L / L_saturated), where the saturated model predicts every count and
    auxiliary datum exactly (Baker and Cousins, Nucl. Instrum. Meth. 221 (1984) 437). Pearson's χ²
    and a Kolmogorov-Smirnov distance are given beside it.

    Parameters
    ----------
    model
        What `load` returns.
    toys
        How many toys to draw at the best fit, and fit in turn. With 0, the p-values are χ²'s alone.
    seed, workers, scheduler, store, minimizer
        As in `limit`.

    Returns
    -------
    Goodness
        `saturated` and `pearson`, each with its `value` and `p_value`, and the same for `channels`.

    Raises
    ------
    InputError
        If every count is blinded. If only the signal regions are, the rest is tested.
    ComputationError
        If the fit to the data fails, or those of over a tenth of the toys.

    Examples
    --------
    >>> result = hepfit.gof(hepfit.counting([5, 0], [50, 100], observed=[55, 120]), toys=0)
    >>> round(result.saturated.value, 2), result.dof
    (3.76, 1)
    """
    check_loaded(model, Model)
    if model.has_control_fit:
        model = control_regions(model)
    elif model.options.blind:
        raise InputError("the goodness of fit needs the observations, but the model is blind")
    toys, seed = check_toys(toys), check_seed(seed)
    best = BestFit.of(model, minimizer)
    rates = best.curvature.point.rates.total[~model.masked, 0]
    dof = max(int((rates > NEGLIGIBLE).sum()) - best.free_directions, 0)
    settings = Settings(seed=seed, workers=workers, scheduler=scheduler, store=store)
    with Engine(best.fitter, settings, {"calculation": "goodness of fit"}) as engine:
        observed = _statistics(model, engine.sampler, best.minimum)[..., 0]
        drawn = _toy_statistics(best, engine, toys, dof).reshape(*observed.shape, -1)
    count = drawn.shape[-1]
    # Counting the data among the toys keeps a p-value valid, and above 0.
    p_values = ((drawn >= observed[..., None] - fits.TIE).sum(axis=-1) + 1) / (count + 1)
    objection = _objection_to_chi2(best, rates[rates > NEGLIGIBLE], dof)

    def statistic(kind: int, row: int) -> Statistic:
        value = float(observed[kind, row])
        return Statistic(
            value=value,
            p_value=float(p_values[kind, row]) if count else None,
            p_chi2=chi2_tail(value, dof) if row == 0 and dof > 0 else None,
        )

    channels = [
        ChannelGoodness(
            name=name,
            bins=len(bins),
            saturated=statistic(0, row),
            pearson=statistic(1, row),
            kolmogorov=statistic(2, row)
            if len(bins) > 1 and model.data.counts[bins].any()
            else None,
        )
        for row, (name, bins) in enumerate(_fitted_bins(model).items(), 1)
    ]
    notes = [Note(objection, "few-events")] if objection else []
    if toys:
        notes += toy_bound_notes(best.fitter, [best.minimum.theta])
    if model.options.blind:
        notes.append(Note("the signal regions are blinded, so only the rest is tested", "blind"))
    if count < toys:
        text = f"the fits of {toys - count} toys failed, and those are left out"
        notes.append(Note(text, "convergence"))
    if count and round(p_values[0, 0] * (count + 1)) <= 1:
        text = "no toy fits as badly as the data, so the p-value may be far smaller"
        notes.append(Note(text, "poor-fit"))
    return Goodness(
        saturated=statistic(0, 0),
        pearson=statistic(1, 0),
        dof=dof,
        chi2_holds=not objection,
        channels=channels,
        saturated_toys=drawn[0, 0].round(4).tolist(),
        toys=toys,
        failed=toys - count,
        seed=seed,
        **best.record(notes),
    )


def check_toys(toys: int) -> int:
    return check_count("the number of toys", toys, 0, MOST_TOYS)


def chi2_tail(value: float, dof: int) -> float:
    """Return P(χ² > value), as a finite sum. SciPy's import would outlast most fits."""
    if (x := value / 2) <= 0:
        return 1.0
    if x == math.inf:
        return 0.0
    powers = (dof / 2 - step for step in range(1, dof // 2 + 1))
    tail = sum(math.exp(power * math.log(x) - x - math.lgamma(power + 1)) for power in powers)
    if dof % 2:
        tail += math.erfc(math.sqrt(x))
    return min(tail, 1.0)


def _fitted_bins(model: Model) -> dict[str, list[int]]:
    bins = {
        name: [index for index in range(own.start, own.stop) if not model.masked[index]]
        for name, own in channel_bins(model).items()
    }
    return {name: own for name, own in bins.items() if own}


def _statistics(model: Model, sampler: Sampler, minima: Minima) -> Floats:
    """Return the three statistics as (3, 1 + channels, R), with the totals first.

    The totals include the constraints of the parameters that are fitted, and no others.
    """
    point = sampler.fitted.at(minima.theta, Data(minima.counts, minima.auxiliary))
    channels = []
    for bins in _fitted_bins(model).values():
        counts, rates = minima.counts[bins], point.positive_rates[bins]
        saturated = 2 * poisson_deviance(counts, rates)
        pearson = ((counts - rates) ** 2 / rates).sum(axis=0)
        channels.append([saturated, pearson, _kolmogorov(counts, rates)])
    table = np.array(channels).transpose(1, 0, 2)
    totals = table.sum(axis=1, keepdims=True) + 2 * point.penalty
    if choices := model.likelihood.choices:  # an envelope's penalty is no misfit
        totals -= 2 * choices.penalty(point.theta)
    result: Floats = np.maximum(np.concatenate([totals, table], axis=1), 0.0)
    return result


def _kolmogorov(counts: Floats, rates: Floats) -> Floats:
    """Return the largest gap between the two cumulative shapes, times √(number of events).

    With that factor its distribution hardly depends on the number of events.
    """
    events = counts.sum(axis=0)
    gaps = abs(counts.cumsum(axis=0) - events * rates.cumsum(axis=0) / rates.sum(axis=0))
    result: Floats = gaps.max(axis=0) / np.sqrt(np.where(events > 0, events, 1.0))
    return result


def _toy_statistics(best: BestFit, engine: Engine, toys: int, dof: int) -> Floats:
    """Return the statistics of the toys whose fits converged, one toy in each column."""
    if not toys:
        return np.zeros(0)
    measure = partial(_measure, best, engine.sampler, dof)
    job = Measurement("toys", engine.sampler, best.minimum.theta, measure)
    table = engine.measure([job], toys, "use --toys 0 for the p-values from χ² alone")[0]
    return table[:, ~failures(table)]


def _measure(best: BestFit, sampler: Sampler, dof: int, drawn: Drawn) -> Floats:
    if dof <= MANY_DOF:
        minima = fits.minima(best.fitter, drawn.data, best.minimum.theta)
    else:
        fitter = best.fitter.for_toys(best.minimum.theta)
        minima = fitter.nearest(fitter.fits(drawn.data, best.minimum.theta), ROUGH)
        observed = _statistics(best.model, sampler, best.minimum)[0, 0]
        excess = _statistics(best.model, sampler, minima)[0, 0] - observed
        if len(rows := np.flatnonzero((excess > -fits.TIE) & (excess < WITHIN_REACH))):
            minima.put(rows, best.fitter.nearest(minima.take(rows), TOY))
    table = _statistics(best.model, sampler, minima).reshape(-1, len(minima))
    return np.where(minima.converged, table, np.nan)


def _objection_to_chi2(best: BestFit, rates: Floats, dof: int) -> str:
    """Say why χ² does not describe the totals, or nothing. The rule on counts is Cochran's."""
    if dof < 1:
        return (
            "the free factors can match every bin unless a bound stops them, so χ² has no freedom"
        )
    if (few := rates < FEW_EVENTS).mean() > FEW_SHARE:
        cause = f"{few.sum()} of {len(rates)} bins expect under {FEW_EVENTS} events"
    elif rates.min() < 1:
        cause = "a bin expects under 1 event"
    elif (joint := best.model.likelihood.joint) and not joint.measured.all():
        cause = f"the penalty {joint.names[joint.measured.argmin()]} does not vary as data do"
    elif (pinned := best.curvature.at_bound & ~constrained(best.model)).any():
        cause = f"{best.model.labels[pinned.argmax()]} is on a bound"
    else:
        return ""
    return f"χ² does not hold, as {cause}; rely on the toys, not on the p-values in brackets"
