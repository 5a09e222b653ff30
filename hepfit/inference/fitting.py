"""The maximum-likelihood fit, with its uncertainties."""

from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import as_list, check_loaded
from hepfit.inference.best_fit import BestFit, constrained
from hepfit.inference.profile import Profile, attempt
from hepfit.inference.settings import MinimizerName
from hepfit.inference.uncertainties import (
    AGREEMENT,
    QUOTED,
    is_parabolic,
    profiles_of,
    ranges_about,
)
from hepfit.minimize import DISTINCT, TIGHT, minos_errors
from hepfit.model.model import Model
from hepfit.results.base import optional
from hepfit.results.fits import Correlations, Fit
from hepfit.results.notes import Note

# With more per-bin parameters than this, the correlation matrix leaves them out.
MOST_LOCAL = 500
# If it would still have more than this many and MOST_LOCAL together, it keeps this many: the free
# parameters, and those most correlated with the POI. Its size grows with their square.
MOST_CORRELATED = 1000

# How far an interval's ends lie below and above the best fit, with their signs.
Errors = tuple[float, float]
# MINOS's errors are reported where they agree this well with the crossings that are known.
MINOS_AGREEMENT = 1e-3


def fit(
    model: Model, *, minos: bool | str | Sequence[str] = False, minimizer: MinimizerName = "newton"
) -> Fit:
    """Fit the model to its data, within the workspace's bounds.

    The uncertainties come from the exact Hessian. Where the POI's profile likelihood reaches
    −2 ln λ = 1 elsewhere than that parabola does, the result has its interval too.

    Parameters
    ----------
    model
        What `load` returns.
    minos
        Asks for asymmetric errors: True for the POI and the normalisation factors, or patterns of
        parameter names.
    minimizer
        "newton" for Newton steps that MIGRAD finishes, or "migrad" for MIGRAD throughout.

    Returns
    -------
    Fit
        `values` and `errors` by name, `covariance(first, second)`, `correlations` and `twice_nll`.

    Raises
    ------
    InputError
        If a pattern matches no parameter.
    ComputationError
        If the fit does not converge, or the likelihood is 0 there.

    Examples
    --------
    >>> best = hepfit.fit(hepfit.counting(signal=[10], background=[300], observed=[400]))
    >>> round(best.values["mu"], 2), round(best.errors["mu"], 2)
    (10.0, 2.0)
    """
    check_loaded(model, Model)
    wanted = _minos_parameters(model, minos)
    best = BestFit.of(model, minimizer, leftover=True)
    while True:
        determined = [index for index in wanted if best.sigma[index] > 0]
        profiles = profiles_of(best, determined)
        errors = _minos(best, profiles)
        poi_errors = None
        if model.poi and best.sigma[best.fitter.index] > 0:
            if best.fitter.index not in determined:
                profiles += profiles_of(best, [best.fitter.index])
            poi = next(item for item in profiles if item.fitter.index == best.fitter.index)
            poi_errors = _profile_errors(best, poi)
        # A profile can lead to a lower minimum than the fit had found.
        level = 2 * (best.minimum.value[0] - DISTINCT)
        if not (
            lower := [item.best.theta[:, None] for item in profiles if item.best.value < level]
        ):
            break
        best = BestFit(best.fitter, *lower)
    curvature, labels = best.curvature, model.labels
    notes = [
        Note(f"MINOS finds no interval for {labels[index]}", "missing")
        for index in wanted
        if labels[index] not in errors and not curvature.fixed[index]
    ]
    return Fit(
        mle_parameters=model.by_name(best.theta.tolist()),
        uncertainties=model.by_name([optional(item) for item in best.sigma.tolist()]),
        twice_nll=2 * (float(best.minimum.value[0]) + model.likelihood.constant(model.data)),
        labels=[labels[index] for index in model.listing],
        fixed=[labels[index] for index in model.listing if curvature.fixed[index]],
        at_bound=[labels[index] for index in model.listing if curvature.at_bound[index]],
        correlations=_correlations(best),
        minos=errors,
        profile_errors=poi_errors,
        **best.record(notes, [profile.reported_fits() for profile in profiles]),
    )


def correlation_matrix(best: BestFit) -> tuple[list[str], Floats]:
    """Return the labels of the determined parameters, and their correlations."""
    model, sigma, shared = best.model, best.sigma, best.model.likelihood.kernel.shared
    listing = np.array(model.listing)
    kept = listing[
        best.determined[listing] & ((listing < shared) | (len(sigma) - shared <= MOST_LOCAL))
    ]
    if len(kept) > MOST_CORRELATED + MOST_LOCAL:
        with_poi = abs(best.covariances([best.fitter.index])[kept, 0]) / sigma[kept]
        merit = np.where(constrained(model)[kept], with_poi, np.inf)
        kept = kept[np.sort((-merit).argsort(kind="stable")[:MOST_CORRELATED])]
    matrix = np.zeros((0, 0))
    if len(kept):
        covariance = best.covariances(kept)[kept]
        matrix = (covariance + covariance.T) / 2 / sigma[kept] / sigma[kept, None]
        np.fill_diagonal(matrix, 1.0)
    return [model.labels[index] for index in kept], matrix


def _correlations(best: BestFit) -> Correlations:
    labels, matrix = correlation_matrix(best)
    return Correlations(labels=labels, matrix=matrix.tolist())


def _minos_parameters(model: Model, minos: bool | str | Sequence[str]) -> list[int]:
    if not isinstance(minos, bool):
        chosen = (index for pattern in as_list(minos) for index in model.select(pattern))
        return list(dict.fromkeys(chosen))
    if not minos:
        return []
    return [
        index
        for index in model.listing
        if model.parameters[index].kind in ("normfactor", "formula") or index in model.poi_indices
    ]


def _profile_errors(best: BestFit, profile: Profile) -> Errors | None:
    """Return the profile's interval, if it has one that is not the parabola's."""
    fitter, middle = profile.fitter, profile.best.mu
    sigma = float(best.sigma[fitter.index])
    if is_parabolic(best, profile):
        lower, upper = max(middle - sigma, fitter.lowest), min(middle + sigma, fitter.highest)
    else:
        ranges = ranges_about(best, [profile], policy=QUOTED)[0]
        if ranges[0][0].error or ranges[-1][1].error:
            return None
        lower, upper = ranges[0][0].mu, ranges[-1][1].mu
    if all(abs(side / sigma - 1) < AGREEMENT for side in (middle - lower, upper - middle)):
        return None
    return lower - middle, upper - middle


def _minos(best: BestFit, profiles: list[Profile]) -> dict[str, Errors]:
    """Let MINOS find the ends of each interval, on a profile whose branches are known."""
    errors = {}
    for profile, ranges in zip(profiles, ranges_about(best, profiles), strict=True):
        middle = profile.best.mu
        lower, upper = next((pair for pair in ranges if pair[1].mu >= middle), ranges[-1])
        if not (lower.error or upper.error):
            errors[profile.fitter.name] = _minos_within(profile, lower.mu, upper.mu)
    return errors


def _minos_within(profile: Profile, lower: float, upper: float) -> Errors:
    """Run MINOS between the known ends. They stand where a jump or a kink defeats it."""
    middle = profile.best.mu

    def ratio(value: float) -> float:
        if value not in profile.knots and attempt([(profile, value)], TIGHT):
            return np.nan
        return profile.ratio(value)

    known = lower - middle, upper - middle
    found = minos_errors(ratio, middle, (upper - lower) / 2, (lower, upper))
    return found if found and np.allclose(found, known, rtol=MINOS_AGREEMENT) else known
