"""Impacts of the nuisance parameters on the POI: by refits, from the covariance, and in groups."""

from functools import partial

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.errors import check_count, check_loaded
from hepfit.inference.best_fit import BestFit, prior_widths
from hepfit.inference.refits import batch_rows, lower_start, poi_uncertainty, refits
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.base import optional
from hepfit.results.impacts import Impact, Impacts
from hepfit.studies.groups import Groups, as_lists, assign
from hepfit.studies.nuisances.pulls import fitted
from hepfit.studies.uncertainty.breakdown import breakdown, global_impacts

# Where the fit narrows a constraint by less than this, one refit gives both impacts, in proportion.
UNCHANGED = 2e-3


def impacts(
    model: Model,
    *,
    groups: Groups | None = None,
    refit: int = 1000,
    workers: int | None = None,
    scheduler: str | None = None,
    minimizer: MinimizerName = "newton",
) -> Impacts:
    """Rank the nuisance parameters by how far each moves the POI, and break its uncertainty down.

    Parameters
    ----------
    groups
        A mapping from the names of groups to patterns of parameters, for the breakdown. By
        default they are the workspace's own, as a datacard has them.
    refit
        Refit for at most this many parameters: those that the covariance ranks first.
    workers, scheduler
        The number of processes, or the address of a Dask cluster.
    """
    check_loaded(model, Model)
    refit = check_count("the number of parameters to refit", refit, 0, 10**9)
    members = assign(groups, model.select) or _own_groups(model)
    best = BestFit.unpinned(model, minimizer)
    with Pool(workers, scheduler) as pool:
        best, moves, notes = _ranking(best, refit, pool)
    fields, linear, shifts = fitted(best), _linear_impacts(best), global_impacts(best)
    ranking = [
        Impact(
            **fields[index],
            postfit_up=optional(moves[0, index]),
            postfit_down=optional(moves[1, index]),
            prefit_up=optional(moves[2, index]),
            prefit_down=optional(moves[3, index]),
            linear=float(linear[index]),
            global_impact=optional(shifts[index]),
        )
        for index in _nuisances(best)
    ]
    statistical, systematic, *parts = breakdown(best, members, sigma := poi_uncertainty(best))
    return Impacts(
        best_fit=float(best.theta[best.fitter.index]),
        uncertainty=sigma,
        ranking=sorted(ranking, key=lambda item: -item.size),
        statistical=statistical,
        systematic=systematic,
        breakdown=sorted(parts, key=lambda part: -(part.global_impact or 0.0)),
        groups=as_lists(groups),
        refit=refit,
        **best.record(notes),
    )


def _own_groups(model: Model) -> dict[str, list[int]]:
    """Return the workspace's groups, less any whose parameters have all been pruned."""
    groups = {name: set(names) for name, names in model.workspace.groups.items()}
    members = {
        name: [index for index, item in enumerate(model.parameters) if item.name in names]
        for name, names in groups.items()
    }
    return {name: own for name, own in members.items() if own}


def _nuisances(best: BestFit) -> Ints:
    listing = np.array(best.model.listing)
    kept: Ints = listing[~best.curvature.fixed[listing] & (listing != best.fitter.index)]
    return kept


def _linear_impacts(best: BestFit) -> Floats:
    sigma = np.where(best.determined, best.sigma, np.inf)
    impacts: Floats = best.covariances([best.fitter.index])[:, 0] / sigma
    return impacts


def _ranking(best: BestFit, most: int, pool: Pool) -> tuple[BestFit, Floats, list[str]]:
    """Return the fit, the POI's move in the four refits of each parameter, and notes."""
    nuisances = _nuisances(best)
    chosen = nuisances[(-abs(_linear_impacts(best)[nuisances])).argsort(kind="stable")[:most]]
    widths = np.array([best.sigma, prior_widths(best.model)]).repeat(2, axis=0)
    targets = np.where(widths > 0, best.theta + widths * [[1], [-1], [1], [-1]], np.nan)
    targets = targets.clip(*best.fitter.bounds[..., 0])
    size = batch_rows(best) // 4
    blocks = [chosen[first : first + size] for first in range(0, len(chosen), size)]
    values = np.full(targets.shape, np.nan)
    done = pool.map(partial(_refit, best, targets), blocks, "Refits")
    if lower := [start for _, start in done if start is not None]:
        return _ranking(BestFit(best.fitter, *lower), most, pool)
    for block, (found, _) in zip(blocks, done, strict=True):
        values[:, block] = found
    notes, name = [], best.fitter.name
    if failed := int((np.isnan(values) & ~np.isnan(targets))[:, chosen].sum()):
        notes.append(
            f"{failed} refits found no minimum with non-negative rates, and are left blank"
        )
    if pinned := int(np.isin(values, [best.fitter.lowest, best.fitter.highest]).sum()):
        notes.append(f"a bound stops {name} in {pinned} refits, and so cuts those impacts short")
    if 0 < most < len(nuisances):
        notes.append(f"only the first {most} parameters were refitted; --refit sets the number")
    return best, values - best.theta[best.fitter.index], notes


def _refit(best: BestFit, targets: Floats, block: Ints) -> tuple[Floats, Floats | None]:
    """Return the POI in a block's refits, and the start of a better free fit if one appeared."""
    steps, poi = targets[:, block] - best.theta[block], best.fitter.index
    twins = abs(steps[2:] - steps[:2]) < UNCHANGED * abs(steps[:2])
    kinds, places = (np.isfinite(steps) & np.vstack([np.ones_like(twins), ~twins])).nonzero()
    values = np.full(steps.shape, np.nan)
    if not len(kinds):
        return values, None
    minima = refits(best, block[places][None], targets[kinds, block[places]][None])
    values[kinds, places] = np.where(minima.converged, minima.theta[poi], np.nan)
    moves = (values[:2] - best.theta[poi])[twins] * steps[2:][twins] / steps[:2][twins]
    values[2:][twins] = (best.theta[poi] + moves).clip(best.fitter.lowest, best.fitter.highest)
    return values, lower_start(best, minima)
