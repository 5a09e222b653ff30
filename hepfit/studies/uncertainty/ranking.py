"""How far the POI moves in refits that hold one nuisance parameter at ±1σ."""

from functools import partial
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.inference.best_fit import BestFit
from hepfit.inference.refits import extremes, lower_start, refits
from hepfit.inference.uncertainties import uncertainties
from hepfit.minimize import Minima
from hepfit.model.auxiliary import prior_widths
from hepfit.model.chords import Chords
from hepfit.parallel import Pool
from hepfit.results.notes import Note

# Where the fit narrows a constraint by less than this, one refit gives both impacts, in proportion.
UNCHANGED = 2e-3
# Where by less than this, the pre-fit refit starts from the post-fit one.
SIMILAR = 0.3


class Ranking(NamedTuple):
    best: BestFit
    sigma: Floats  # of each parameter
    moves: Floats  # (4, parameters): post-fit up and down, then pre-fit; NaN without a refit
    fits: list[Floats]  # the extremes of the parameters in the refits
    notes: list[Note]


def nuisances(best: BestFit) -> Ints:
    """Return the floating parameters other than the POI, in the order for people."""
    listing = np.array(best.model.listing)
    kept: Ints = listing[~best.curvature.fixed[listing] & (listing != best.fitter.index)]
    return kept


def linear_impacts(best: BestFit) -> Floats:
    """Return cov(μ, θ)/σ: the post-fit impacts that the covariance predicts."""
    sigma = np.where(best.determined, best.sigma, np.inf)
    impacts: Floats = best.covariances([best.fitter.index])[:, 0] / sigma
    return impacts


def ranked(best: BestFit, most: int, pool: Pool) -> Ranking:
    """Refit for the `most` largest impacts. If that finds a better free fit, begin again."""
    candidates, sigma = nuisances(best), uncertainties(best)
    chosen = candidates[:0]
    if most:
        chosen = candidates[(-_estimated_impacts(best)[candidates]).argsort(kind="stable")[:most]]
    widths = np.array([sigma, prior_widths(best.model)]).repeat(2, axis=0)
    targets = np.where(widths > 0, best.theta + widths * [[1], [-1], [1], [-1]], np.nan)
    targets = targets.clip(*best.fitter.bounds[..., 0])
    size = best.fitter.batch_rows // len(targets)
    blocks = [chosen[part] for part in slices(len(chosen), size)]
    done = pool.map(partial(_refit, best, targets), blocks, "Refits")
    if lower := [start for *_, start in done if start is not None]:
        return ranked(BestFit(best.fitter, *lower), most, pool)
    values = np.full(targets.shape, np.nan)
    for block, (found, *_) in zip(blocks, done, strict=True):
        values[:, block] = found
    notes, fitter = [], best.fitter
    if failed := int((np.isnan(values) & ~np.isnan(targets))[:, chosen].sum()):
        text = f"{failed} refits found no minimum with non-negative rates, and are left blank"
        notes.append(Note(text, "missing"))
    if pinned := int(np.isin(values, [fitter.lowest, fitter.highest]).sum()):
        text = f"a bound stops {fitter.name} in {pinned} refits, and so cuts those impacts short"
        notes.append(Note(text, "bound"))
    if 0 < most < len(candidates):
        text = f"only the first {most} parameters were refitted; --refit sets the number"
        notes.append(Note(text, "missing"))
    fits = [theta for _, theta, _ in done]
    return Ranking(best, sigma, values - best.theta[fitter.index], fits, notes)


def _estimated_impacts(best: BestFit) -> Floats:
    """Estimate the larger post-fit impact without a refit.

    The covariance misses what the changes of the yields at +1σ and −1σ have in common. To first
    order that moves the POI as the opposite change of the counts would.
    """
    steps = np.where(best.determined, best.sigma, 0.0)
    chords = Chords.of(best.model.unmasked.kernel, best.theta, steps, best.fitter.bounds[..., 0])
    along = best.curvature.point.rates.jacobian.push_forward(best.covariances([best.fitter.index]))
    return abs(linear_impacts(best)) + abs(chords.even_sums((best.curvature.weight * along)[:, 0]))


def _refit(best: BestFit, targets: Floats, block: Ints) -> tuple[Floats, Floats, Floats | None]:
    """Return the POI in a block's refits, their extremes, and the start of any better free fit."""
    steps, poi = targets[:, block] - best.theta[block], best.fitter.index
    if not np.isfinite(steps).any():
        return np.full(steps.shape, np.nan), best.minimum.theta, None
    ends = np.full((len(best.theta), *steps.shape), np.nan)  # the parameters in each refit

    def fitted(chosen: Bools, start: Floats | None = None) -> Minima:
        held = np.broadcast_to(block, chosen.shape)[chosen]
        minima = refits(best, held[None], targets[:, block][chosen][None], start)
        ends[:, chosen] = np.where(minima.converged, minima.theta, np.nan)
        return minima

    # How many times as long as the post-fit step each pre-fit one is.
    stretch = np.full(steps.shape, np.nan)
    np.divide(steps[2:], steps[:2], out=stretch[2:], where=steps[:2] != 0)
    follows = abs(stretch - 1) < SIMILAR
    minima = fitted(np.isfinite(steps) & ~follows)
    centre = best.theta[:, None, None]
    in_proportion = centre + (np.roll(ends, 2, axis=1) - centre) * stretch
    unchanged = abs(stretch - 1) < UNCHANGED
    ends[poi, unchanged] = in_proportion[poi, unchanged].clip(
        best.fitter.lowest, best.fitter.highest
    )
    if (others := follows & ~unchanged).any():
        start = np.where(np.isnan(in_proportion), centre, in_proportion)[:, others]
        minima = Minima.join([minima, fitted(others, start)])
    return ends[poi], extremes(best, minima), lower_start(best, minima)
