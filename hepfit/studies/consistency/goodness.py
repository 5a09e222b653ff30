"""Goodness of fit: the saturated likelihood ratio, Pearson's χ² and Kolmogorov-Smirnov."""

from functools import partial

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_count, check_loaded
from hepfit.inference.best_fit import BestFit, constrained
from hepfit.inference.toys import blocks, fits
from hepfit.inference.toys.sampler import Sampler
from hepfit.minimize.ladder import MinimizerName
from hepfit.minimize.problems import Minima
from hepfit.model.constraints import poisson_deviance
from hepfit.model.likelihood import Point
from hepfit.model.model import Model
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.parallel import Pool
from hepfit.results.goodness import ChannelGoodness, Goodness, Statistic
from hepfit.studies.channels import channel_bins

# χ² describes bins that expect at least this many events.
FEW_EVENTS = 5
MOST_TOYS = 1_000_000


def gof(
    model: Model,
    *,
    toys: int = 1000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    minimizer: MinimizerName = "newton",
) -> Goodness:
    """Test how well the best fit describes the data, in total and channel by channel.

    The `toys` are drawn at the best fit, counts and auxiliary data, and each is fitted in turn.
    """
    check_loaded(model, Model)
    if model.options.blind:
        raise InputError("the goodness of fit needs the observations, but the model is blind")
    toys, seed = check_toys(toys), blocks.check_seed(seed)
    best = BestFit.of(model, minimizer)
    sampler = Sampler.of(best.fitter)
    observed = _statistics(model, sampler, best.minimum)[..., 0]
    with Pool(workers, scheduler) as pool:
        drawn = _toy_statistics(best, sampler, toys, seed, pool)
    count = drawn.shape[-1]
    # Counting the data among the toys keeps a p-value valid, and above 0.
    p_values = ((drawn >= observed[..., None] - fits.TIE).sum(axis=-1) + 1) / (count + 1)
    rates = best.curvature.point.rates.total[~model.masked, 0]
    dof = max(int((rates > NEGLIGIBLE).sum()) - best.free_directions, 0)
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
    notes = [objection] * bool(objection)
    if count < toys:
        notes.append(f"the fits of {toys - count} toys failed, and those are left out")
    if count and p_values[0, 0] * (count + 1) < 1.5:
        notes.append("no toy fits as badly as the data, so the p-value may be far smaller")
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
    from scipy.special import chdtrc

    return float(chdtrc(dof, value))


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
    point = Point(sampler.likelihood, minima.theta, minima.counts, minima.auxiliary)
    channels = []
    for bins in _fitted_bins(model).values():
        counts, rates = minima.counts[bins], point.positive_rates[bins]
        saturated = 2 * poisson_deviance(counts, rates)
        pearson = ((counts - rates) ** 2 / rates).sum(axis=0)
        channels.append([saturated, pearson, _kolmogorov(counts, rates)])
    table = np.array(channels).transpose(1, 0, 2)
    totals = table.sum(axis=1, keepdims=True) + 2 * point.penalty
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


def _toy_statistics(best: BestFit, sampler: Sampler, toys: int, seed: int, pool: Pool) -> Floats:
    tasks = blocks.divided(toys, sampler.block_size)
    empty = np.zeros((3, len(_fitted_bins(best.model)) + 1, 0))
    drawn = np.concatenate(
        [empty, *pool.map(partial(_block, best, sampler, seed), tasks, "Toys")], axis=-1
    )
    otherwise = "use --toys 0 for the p-values from χ² alone"
    fits.check_failures(toys - drawn.shape[-1], toys, 0.1, otherwise)
    return drawn


def _block(best: BestFit, sampler: Sampler, seed: int, task: tuple[int, int]) -> Floats:
    (block, count), theta = task, best.minimum.theta
    data = sampler.draw(theta, count, blocks.generator(seed, block))
    minima = fits.minima(best.fitter, data, theta)
    return _statistics(best.model, sampler, minima)[..., minima.converged]


def _objection_to_chi2(best: BestFit, rates: Floats, dof: int) -> str:
    """Say why χ² does not describe the totals, or nothing. The rule on counts is Cochran's."""
    if dof < 1:
        return (
            "the free factors can match every bin unless a bound stops them, so χ² has no freedom"
        )
    if (few := rates < FEW_EVENTS).mean() > 0.2:
        cause = f"{few.sum()} of {len(rates)} bins expect under {FEW_EVENTS} events"
    elif rates.min() < 1:
        cause = "a bin expects under 1 event"
    elif (pinned := best.curvature.at_bound & ~constrained(best.model)).any():
        cause = f"{best.model.labels[pinned.argmax()]} is on a bound"
    else:
        return ""
    return f"χ² does not hold, as {cause}; rely on the toys, not on the p-values in brackets"
