"""The maximum-likelihood fit, with its uncertainties."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, as_list, check_loaded
from hepfit.inference.best_fit import BestFit
from hepfit.inference.domain import within_domain
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, evaluate, knots, verify
from hepfit.minimize import minuit
from hepfit.minimize.ladder import MinimizerName
from hepfit.model.model import Model
from hepfit.results.base import optional
from hepfit.results.fits import Correlations, Fit

# With more per-bin parameters than this, the correlation matrix leaves them out.
MOST_LOCAL = 500


def fit(
    model: Model, *, minos: bool | str | Sequence[str] = False, minimizer: MinimizerName = "newton"
) -> Fit:
    """Fit the model to its data, within the workspace's bounds.

    `minos` asks for asymmetric errors: True for the POI and the normalisation factors, or
    patterns of parameter names.
    """
    check_loaded(model, Model)
    wanted = _minos_parameters(model, minos)
    best = BestFit.of(model, minimizer, leftover=True)
    sigma, curvature = best.sigma, best.curvature
    errors, notes = {}, []
    for index in wanted:
        if sigma[index] > 0 and (pair := _minos(best, index)):
            errors[model.labels[index]] = pair
        elif not curvature.fixed[index]:
            notes.append(f"MINOS finds no interval for {model.labels[index]}")
    return Fit(
        mle_parameters=model.by_name(best.theta.tolist()),
        uncertainties=model.by_name([optional(item) for item in sigma.tolist()]),
        twice_nll=2 * (float(best.minimum.value[0]) + model.likelihood.constant(model.data)),
        labels=[model.labels[index] for index in model.listing],
        fixed=[model.labels[index] for index in model.listing if curvature.fixed[index]],
        at_bound=[model.labels[index] for index in model.listing if curvature.at_bound[index]],
        correlations=_correlations(best),
        minos=errors,
        **best.record(notes),
    )


def correlation_matrix(best: BestFit) -> tuple[list[str], Floats]:
    """Return the labels of the determined parameters, and their correlations."""
    model, sigma, shared = best.model, best.sigma, best.model.likelihood.kernel.shared
    size = len(sigma) if len(sigma) - shared <= MOST_LOCAL else shared
    listing = np.array(model.listing)
    kept = listing[best.determined[listing] & (listing < size)]
    matrix = np.zeros((0, 0))
    if len(kept):
        covariance = best.curvature.covariance(local=size > shared)
        matrix = covariance.take(kept, 0).take(kept, 1) / sigma[kept] / sigma[kept, None]
        np.fill_diagonal(matrix, 1.0)
    return [model.labels[index] for index in kept], matrix


def _correlations(best: BestFit) -> Correlations:
    labels, matrix = correlation_matrix(best)
    return Correlations(labels=labels, matrix=matrix.tolist())


def _minos_parameters(model: Model, minos: bool | str | Sequence[str]) -> list[int]:
    if isinstance(minos, bool):
        return [
            index
            for index in model.listing * minos
            if model.parameters[index].kind in ("normfactor", "formula")
            or model.labels[index] == model.poi
        ]
    patterns = as_list(minos)
    return list(dict.fromkeys(index for pattern in patterns for index in model.select(pattern)))


def _minos(free: BestFit, index: int) -> tuple[float, float] | None:
    """Let MINOS find the crossings, while the batch minimiser profiles the other parameters."""
    fitter = Fitter(free.model, free.fitter.minimizer.name, index)
    try:
        return within_domain(fitter, partial(_crossings, free))
    except ComputationError:
        return None


def _crossings(free: BestFit, fitter: Fitter) -> tuple[float, float] | None:
    profile = Profile(fitter, free.model.data, best := knots(fitter, free.minimum)[0])
    sigma = float(free.sigma[fitter.index])

    def ratio(value: float) -> float:
        if value not in profile.knots:
            evaluate([(profile, value)])
        return profile.ratio(value)

    for _ in range(5):
        errors = minuit.minos(ratio, best.mu, sigma, (fitter.lowest, fitter.highest))
        if not errors or not verify([(profile, best.mu + error) for error in errors]):
            return errors if profile.best is best else None
    return None
