"""The jackknife over channels: what the result would be without each."""

import math
from functools import partial

from hepfit.errors import ComputationError, InputError, check_loaded
from hepfit.inference.api import limit
from hepfit.inference.asymptotics import check_level
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.refits import poi_uncertainty
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.parallel import Pool
from hepfit.results.base import optional
from hepfit.results.channels import Jackknife, Omission
from hepfit.studies.channels import fitted_groups
from hepfit.studies.groups import Groups

# This many standard deviations from 0, a limit says nothing that the best fit does not.
MEASURED = 10


def jackknife(
    model: Model,
    cl: float = 0.95,
    *,
    groups: Groups | None = None,
    limits: bool | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    minimizer: MinimizerName = "newton",
) -> Jackknife:
    """Repeat the fit and the asymptotic limit with each channel left out in turn.

    `groups` maps names to patterns of channels that are left out together. `limits` says whether
    to set the limits; by default they are set unless the signal is established beyond doubt.
    """
    check_loaded(model, Model)
    check_level(cl)
    divided = fitted_groups(model, groups)
    if len(divided) < 2:
        raise InputError("a jackknife needs at least two channels or groups that are not masked")
    best = BestFit.unpinned(model, minimizer)
    index = best.fitter.index
    measured = limits is None and bool(best.theta[index] > MEASURED * poi_uncertainty(best))
    level = None if measured or limits is False else float(cl)
    skipped = [f"{model.poi} is over {MEASURED}σ from 0, so no limits are set; --limits sets them"]
    tasks = [("nothing", []), *divided.items()]
    with Pool(workers, scheduler) as pool:
        done = pool.map(partial(_omit, best, level), tasks, "Channels")
    omissions, notes = zip(*done, strict=True)
    return Jackknife(
        full=omissions[0],
        without=list(omissions[1:]),
        cl=level,
        **best.record(skipped * measured + [note for own in notes for note in own]),
    )


def _omit(
    full: BestFit, cl: float | None, task: tuple[str, list[str]]
) -> tuple[Omission, list[str]]:
    """Return the results without some channels, and why any is missing."""
    (name, channels), first = task, full.fitter
    model, where = full.model.derive(mask=channels), f"without {name}, " * bool(channels)
    fitter = Fitter(model, first.minimizer.name, first.index, (first.lowest, first.highest))
    value = sigma = math.nan
    observed = expected = None
    notes = []
    try:
        best = BestFit(fitter, full.minimum.theta)
        if math.isnan(best.sigma[fitter.index]):
            raise ComputationError(f"the data do not determine {fitter.name}")
        value, sigma = best.theta[fitter.index], poi_uncertainty(best)
        if best.curvature.at_bound[fitter.index]:
            notes.append(f"{where}{fitter.name} ends on a bound")
        if cl:
            found = limit(model, cl, minimizer=first.minimizer.name)
            observed, expected = found.observed, found.expected[2]
    except ComputationError as error:
        notes.append(f"{where}{error}")
    omission = Omission(
        name=name,
        channels=channels,
        best_fit=optional(value),
        uncertainty=optional(sigma),
        observed=observed,
        expected=expected,
    )
    return omission, notes
