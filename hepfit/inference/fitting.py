"""The maximum-likelihood fit, with its uncertainties."""

from collections.abc import Sequence

import numpy as np

from hepfit.errors import as_list, check_loaded
from hepfit.inference.best_fit import BestFit
from hepfit.inference.correlations import correlation_matrix
from hepfit.inference.profile import Profile, attempt
from hepfit.inference.uncertainties import (
    Width,
    own_range,
    poi_width,
    profiles_of,
    ranges_about,
)
from hepfit.minimize import TIGHT, minos_errors
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.base import optional
from hepfit.results.fits import Correlations, Fit
from hepfit.results.notes import Note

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
    errors, poi_errors = _intervals(best, wanted)
    while lower := best.lowered():
        best = lower
        errors, poi_errors = _intervals(best, wanted)
    curvature, labels = best.curvature, model.labels
    notes = [
        Note(f"MINOS finds no interval for {labels[index]}", "missing")
        for index in wanted
        if labels[index] not in errors and not curvature.fixed[index]
    ]
    correlated, matrix = correlation_matrix(best)
    return Fit(
        mle_parameters=model.by_name(best.theta.tolist()),
        uncertainties=model.by_name([optional(item) for item in best.sigma.tolist()]),
        twice_nll=2 * (float(best.minimum.value[0]) + model.likelihood.constant(model.data)),
        labels=[labels[index] for index in model.listing],
        fixed=[labels[index] for index in model.listing if curvature.fixed[index]],
        at_bound=[labels[index] for index in model.listing if curvature.at_bound[index]],
        correlations=Correlations(labels=correlated, matrix=matrix.tolist()),
        minos=errors,
        profile_errors=poi_errors,
        **best.record(notes),
    )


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


def _intervals(best: BestFit, wanted: list[int]) -> tuple[dict[str, Errors], Errors | None]:
    """Return MINOS's errors of the `wanted` parameters, and the POI's if they are no parabola's."""
    profiles = profiles_of(best, [index for index in wanted if best.sigma[index] > 0])
    errors, width = {}, None
    poi, sigma = best.fitter.index, float(best.sigma[best.fitter.index])
    for profile, ranges in zip(profiles, ranges_about(best, profiles), strict=True):
        lower, upper = own_range(profile, ranges)
        if not (lower.error or upper.error):
            errors[profile.fitter.name] = _minos_within(profile, lower.mu, upper.mu)
        if profile.fitter.index == poi:
            width = Width.of(profile, ranges, sigma)
    if not (best.model.poi and sigma > 0):
        return errors, None
    return errors, (width or poi_width(best)).errors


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
