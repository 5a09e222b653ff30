"""What a regularisation costs and brings, at several of its strengths."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hepfit.arrays import Floats
from hepfit.errors import InputError, check_count
from hepfit.inference.best_fit import BestFit
from hepfit.inference.fitter import Fitter
from hepfit.model.model import Model
from hepfit.results.base import optional
from hepfit.results.measurements import Regularised
from hepfit.studies.counterparts import counterpart
from hepfit.studies.measurement.covariances import Covariances
from hepfit.studies.measurement.derived import linearised
from hepfit.workspace.formulas import names_in
from hepfit.workspace.spec import FormulaConstraint

MOST_FACTORS = 1000


def penalties(model: Model) -> list[FormulaConstraint]:
    """Return the regularisation: the constraints that are no measurements, and move only POIs."""
    others = {item.label for item in model.parameters if not item.fixed} - set(model.pois)
    return [
        item
        for item in model.measurement.constraints
        if not item.measured and others.isdisjoint(names_in(item.formula))
    ]


def check_factors(model: Model, factors: Sequence[float]) -> None:
    check_count("the number of regularisation strengths", len(factors), 0, MOST_FACTORS)
    if len(factors) and not penalties(model):
        raise InputError(
            "the model has no regularisation to scan; `Builder.regularise` or a datacard's constr "
            "lines add one, and all that it acts on must be POIs"
        )
    if not all(0 <= factor < math.inf for factor in factors):
        raise InputError("a factor on the regularisation must be finite, and not negative")


def regularised(best: BestFit, factor: float) -> BestFit:
    """Fit again, with the strength τ = 1/σ of each penalty multiplied by `factor`."""
    model, own = best.model, penalties(best.model)
    constraints = [item for item in model.measurement.constraints if item not in own]
    if factor:
        constraints += [replace(item, sigma=item.sigma / factor) for item in own]
    measurement = replace(model.measurement, constraints=constraints)
    workspace = replace(model.workspace, measurements=[measurement])
    other = counterpart(best.fitter, workspace, model.pois)
    fitter = Fitter(other.model, best.fitter.minimizer.name, other.model.poi_indices[0])
    return BestFit(fitter, other.theta(best.minimum.theta))


def at_strength(best: BestFit, factor: float) -> Regularised:
    """Return the fit at one strength, how it would scatter, and its bias if it were the truth."""
    fit = regularised(best, factor)
    pois = fit.model.poi_indices
    scatter = _scatter(fit)
    asimov = fit.fitter.with_data(fit.model.asimov(fit.minimum.theta))
    bias = BestFit(asimov, fit.minimum.theta, known=True).theta[pois] - fit.theta[pois]
    acted_on = {name for item in penalties(best.model) for name in names_in(item.formula)}
    kept = np.isin(best.model.pois, list(acted_on)) & ~fit.curvature.fixed[pois]
    correlations = _global_correlations(scatter[np.ix_(kept, kept)])
    spreads = np.sqrt(scatter.diagonal().clip(0.0))
    with np.errstate(all="ignore"):
        relative_bias = np.sqrt(np.mean((bias / spreads)[kept] ** 2))
    return Regularised(
        factor=float(factor),
        values=fit.theta[pois].tolist(),
        spreads=list(map(optional, spreads)),
        biases=bias.tolist(),
        global_correlation=optional(correlations.mean()),
        relative_bias=optional(relative_bias),
    )


def _scatter(fit: BestFit) -> Floats:
    """Return the covariance of the POIs over repeated experiments: V − VPV.

    The inverse Hessian V counts the penalties' information P as if it fluctuated too.
    """
    own, count = penalties(fit.model), len(fit.model.poi_indices)
    _, indices, slopes = linearised(fit.model, [item.formula for item in own], fit.theta)
    joint = Covariances.of(fit, indices, slopes, {}).total
    with_penalties = joint[:count, count:] / np.array([item.sigma for item in own])
    return np.asarray(joint[:count, :count] - with_penalties @ with_penalties.T)


def _global_correlations(covariance: Floats) -> Floats:
    """Return each quantity's correlation with the best linear combination of the others."""
    if not (np.isfinite(covariance).all() and (covariance.diagonal() > 0).all()):
        return np.full(len(covariance), np.nan)
    sigmas = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(sigmas, sigmas))
    inflation = (vectors**2 / values.clip(np.finfo(float).eps)).sum(axis=1)
    return np.asarray(np.sqrt((1 - 1 / inflation).clip(0.0)))
