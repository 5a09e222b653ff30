"""The jackknife over channels: what the result would be without each."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from hepfit.errors import ComputationError, InputError, check_choice, check_loaded
from hepfit.inference.api import limit
from hepfit.inference.asymptotics import check_level
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.inference.methods import TESTS
from hepfit.inference.records import bound_notes
from hepfit.inference.toys.blocks import check_seed
from hepfit.inference.uncertainties import poi_width
from hepfit.model.model import Model
from hepfit.model.signal import is_searched_for
from hepfit.names import MinimizerName
from hepfit.parallel import Pool
from hepfit.results.base import optional
from hepfit.results.channels import Jackknife, Omission
from hepfit.results.hypotheses import MEDIAN, Limit
from hepfit.results.notes import Note
from hepfit.studies.channels import fitted_groups
from hepfit.studies.groups import Groups

if TYPE_CHECKING:
    from distributed import Client

# This many standard deviations from 0, a limit says nothing that the best fit does not.
MEASURED = 10


def jackknife(
    model: Model,
    cl: float = 0.95,
    *,
    groups: Groups | None = None,
    limits: bool | None = None,
    method: str = "auto",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | Client | None = None,
    minimizer: MinimizerName = "newton",
) -> Jackknife:
    """Repeat the fit and the limit with each channel left out in turn.

    Parameters
    ----------
    model
        What `load` returns.
    cl
        The confidence level of the limits.
    groups
        Names for sets of channels (with * and ?) that are left out together.
    limits
        Whether to set limits. By default they are set unless the POI is far from 0, as for a mass
        or a signal that is beyond doubt.
    method, seed
        As in `limit`: "auto", "asymptotic" or "toys". "auto" chooses for each omission.
    workers, scheduler
        The number of processes, or the address of a Dask cluster.
    minimizer
        As for `fit`.

    Returns
    -------
    Jackknife
        The `full` result, and those `without` each channel, which its name indexes.

    Raises
    ------
    InputError
        If fewer than two channels or groups are fitted, or the POI is fixed.
    ComputationError
        If the fit of all channels fails, or does not determine the POI.

    Examples
    --------
    >>> result = hepfit.jackknife(hepfit.load("workspaces/search.json"), workers=1)
    >>> round(result.full.best_fit, 3), round(result["w_control"].best_fit, 3)
    (0.737, 0.695)
    """
    check_loaded(model, Model)
    check_level(cl)
    check_choice("method", method, TESTS)
    check_seed(seed)
    divided = fitted_groups(model, groups)
    if len(divided) < 2:
        raise InputError("a jackknife needs at least two channels or groups that are not masked")
    best = BestFit.unpinned(model, minimizer)
    notes = []
    if limits is None:
        far = best.theta[best.fitter.index] > MEASURED * poi_width(best).sigma
        if not (limits := is_searched_for(model) and not far):
            text = f"{model.poi} is far from 0, so no limits are set; --limits sets them"
            notes.append(Note(text, "missing"))
    set_limit = partial(limit, cl=cl, method=method, seed=seed, minimizer=minimizer)
    tasks = [("nothing", []), *divided.items()]
    with Pool(workers, scheduler) as pool:
        done = pool.map(partial(_omit, best, set_limit if limits else None), tasks, "Channels")
    omissions, own_notes = zip(*done, strict=True)
    return Jackknife(
        full=omissions[0],
        without=list(omissions[1:]),
        cl=float(cl) if limits else None,
        **best.record(notes + [note for own in own_notes for note in own]),
    )


def _omit(
    full: BestFit, set_limit: Callable[[Model], Limit] | None, task: tuple[str, list[str]]
) -> tuple[Omission, list[Note]]:
    """Return the results without some channels, and why any is missing."""
    (name, channels), first = task, full.fitter
    model = full.model.derive(mask=channels)
    fitter = Fitter(model, first.minimizer.name, first.index, (first.lowest, first.highest))
    value = sigma = math.nan
    observed = expected = method = None
    notes = []
    try:
        best = BestFit(fitter, full.minimum.theta)
        if math.isnan(best.sigma[fitter.index]):
            raise ComputationError(f"the data do not determine {fitter.name}")
        value, sigma = best.theta[fitter.index], poi_width(best).sigma
        notes += bound_notes(fitter, best.reported_fits()) + best.pinned_notes()
        if set_limit:
            found = set_limit(model)
            observed, expected, method = found.observed, found.expected[MEDIAN], found.method
            notes += [note for note in found.notes if note.kind == "bound"]
    except ComputationError as error:
        notes.append(Note(str(error), "missing"))
    omission = Omission(
        name=name,
        channels=channels,
        best_fit=optional(value),
        uncertainty=optional(sigma),
        observed=observed,
        expected=expected,
        method=method,
    )
    return omission, [note.prefixed(f"without {name}, ") for note in notes] if channels else notes
