"""The maximum-likelihood fit, with its uncertainties."""

import math
from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, evaluate, knots, verify
from hepfit.minimize import minuit
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.ladder import MinimizerName
from hepfit.minimize.problems import Minima
from hepfit.model.model import Model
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
    if not model.parameters:
        raise ComputationError("the workspace has no modifiers, so there is nothing to fit")
    wanted = _minos_parameters(model, minos)
    fitter = Fitter(model, minimizer, model.poi_index if model.poi else 0)
    minimum, curvature = fitter.finish(fitter.free(model.data))
    fitter.check_possible(minimum.theta, model.data)
    sigma = curvature.uncertainties()
    notes = fitter.fit_notes(minimum.theta)
    if (minimum.barrier > minimum.counts).any():
        rates = np.where(minimum.barrier > minimum.counts, curvature.point.rates.total, np.inf)
        if rates.min() < 1e-6:
            notes.append(
                f"the rate of {model.bin_name(int(rates.argmin()))} is driven to 0; "
                "the uncertainties hold along that edge"
            )
    errors = {}
    for index in wanted:
        if sigma[index] > 0 and (pair := _minos(fitter, minimum, index, float(sigma[index]))):
            errors[model.labels[index]] = pair
        elif not curvature.fixed[index]:
            notes.append(f"MINOS finds no interval for {model.labels[index]}")
    return Fit(
        mle_parameters=model.by_name(minimum.theta[:, 0].tolist()),
        uncertainties=model.by_name(
            [None if math.isnan(item) else item for item in sigma.tolist()]
        ),
        twice_nll=2 * (float(minimum.value[0]) + model.likelihood.constant(model.data)),
        labels=[model.labels[index] for index in model.listing],
        fixed=[model.labels[index] for index in model.listing if curvature.fixed[index]],
        at_bound=[model.labels[index] for index in model.listing if curvature.at_bound[index]],
        correlations=_correlations(model, curvature, sigma),
        minos=errors,
        **fitter.record(notes),
    )


def _correlations(model: Model, curvature: Curvature, sigma: Floats) -> Correlations:
    shared = model.likelihood.kernel.shared
    size = len(sigma) if len(sigma) - shared <= MOST_LOCAL else shared
    listing = np.array(model.listing)
    kept = listing[(~curvature.held & (sigma > 0))[listing] & (listing < size)]
    matrix = np.zeros((0, 0))
    if len(kept):
        covariance = curvature.covariance(local=size > shared)
        matrix = covariance.take(kept, 0).take(kept, 1) / sigma[kept] / sigma[kept, None]
        np.fill_diagonal(matrix, 1.0)
    return Correlations(labels=[model.labels[index] for index in kept], matrix=matrix.tolist())


def _minos_parameters(model: Model, minos: bool | str | Sequence[str]) -> list[int]:
    if isinstance(minos, bool):
        return [
            index
            for index in model.listing * minos
            if model.parameters[index].kind == "normfactor" or model.labels[index] == model.poi
        ]
    patterns = [minos] if isinstance(minos, str) else minos
    return list(dict.fromkeys(index for pattern in patterns for index in model.select(pattern)))


def _minos(free: Fitter, minimum: Minima, index: int, sigma: float) -> tuple[float, float] | None:
    """Let MINOS find the crossings, while the batch minimiser profiles the other parameters."""
    fitter = Fitter(free.model, free.minimizer.name, index)
    profile = Profile(fitter, free.model.data, best := knots(fitter, minimum)[0])

    def ratio(value: float) -> float:
        if value not in profile.knots:
            evaluate([(profile, value)])
        return profile.ratio(value)

    for _ in range(5):
        try:
            errors = minuit.minos(ratio, best.mu, sigma, (fitter.lowest, fitter.highest))
            if not errors or not verify([(profile, best.mu + error) for error in errors]):
                return errors if profile.best is best else None
        except ComputationError:
            break
    return None
