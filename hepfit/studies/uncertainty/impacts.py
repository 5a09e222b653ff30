"""Impacts of the nuisance parameters on the POI: by refits, from the covariance, and in groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hepfit.errors import check_count, check_loaded
from hepfit.inference.best_fit import BestFit
from hepfit.inference.uncertainties import poi_width
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.base import optional
from hepfit.results.impacts import Impact, Impacts
from hepfit.studies.groups import Groups, as_lists, parameter_groups
from hepfit.studies.nuisances.pulls import fitted
from hepfit.studies.uncertainty.breakdown import breakdown
from hepfit.studies.uncertainty.ranking import linear_impacts, nuisances, ranked
from hepfit.studies.uncertainty.shifts import global_impacts

if TYPE_CHECKING:
    from distributed import Client

# No model has this many parameters, so it limits nothing.
MOST_REFITS = 10**9


def impacts(
    model: Model,
    *,
    groups: Groups | None = None,
    refit: int = 1000,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    minimizer: MinimizerName = "newton",
) -> Impacts:
    """Rank the nuisance parameters by how far each moves the POI, and break its uncertainty down.

    Each part is given by its global impacts (arXiv:2307.04007), and by freezing: √(σ² − σ²_held).
    The covariance stands for a finite change only where the two agree.

    Parameters
    ----------
    model
        What `load` returns.
    groups
        A mapping from the names of groups to patterns of parameters, for the breakdown. By
        default they are the workspace's own, as a datacard has them.
    refit
        Refit for at most this many parameters: those with the largest estimated impacts.
    workers, scheduler
        The number of processes, or the address of a Dask cluster.
    minimizer
        As for `fit`.

    Returns
    -------
    Impacts
        The `ranking`, which a parameter's name indexes; the `uncertainty`; and its `statistical`
        and `systematic` parts and its `breakdown`, none of which exceeds it.

    Raises
    ------
    InputError
        If the POI is fixed, or a group is empty.
    ComputationError
        If the fit fails, or the data do not determine the POI.

    Examples
    --------
    >>> model = hepfit.counting(signal=[10], background=[100], observed=[144], uncertainty=[5])
    >>> result = hepfit.impacts(model)
    >>> round(result.statistical.frozen, 2), round(result.systematic.frozen, 2)
    (1.2, 0.5)
    """
    check_loaded(model, Model)
    refit = check_count("the number of parameters to refit", refit, 0, MOST_REFITS)
    members = parameter_groups(model, groups)
    best = BestFit.unpinned(model, minimizer)
    with Pool(workers, scheduler) as pool:
        while True:
            best, sigma, moves, fits, notes = ranked(best, refit, pool)
            # Freezing a small group changes the width by far less than a parabola may be off.
            total = poi_width(best, exact=not best.fitter.is_large)
            if not (lower := best.lowered()):
                break
            best = lower
        shifts = global_impacts(best, total.sigma, abs(moves[:2]).mean(axis=0), pool)
    fields, linear = fitted(best, sigma), linear_impacts(best)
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
        for index in nuisances(best)
    ]
    statistical, systematic, *parts = breakdown(best, total, shifts, members)
    return Impacts(
        best_fit=float(best.theta[best.fitter.index]),
        uncertainty=total.sigma,
        profile_errors=total.errors,
        ranking=sorted(ranking, key=lambda item: -item.size),
        statistical=statistical,
        systematic=systematic,
        breakdown=sorted(parts, key=lambda part: -(part.global_impact or 0.0)),
        groups=as_lists(groups),
        refit=refit,
        **best.record(notes + best.pinned_notes(), fits),
    )
