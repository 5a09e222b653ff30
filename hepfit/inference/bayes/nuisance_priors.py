"""The prior of one nuisance parameter, as a function from probabilities to values."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammainc, gammaincinv

from hepfit.arrays import Floats
from hepfit.inference.bayes.density import Density
from hepfit.inference.mc_priors import gamma_priors
from hepfit.model.model import Model

Quantile = Callable[[Floats], Floats]

# A constraint is tabulated at so many points, evenly in arsinh(standard deviations) up to this.
POINTS, FARTHEST = 4001, 5.0


def prior_quantile(model: Model, index: int, bounds: Floats) -> Quantile:
    """Return the quantile function of a prior that is cut at `bounds`, as (2, parameters, 1).

    The model is one from `with_gamma_priors`. A flat prior needs both of its bounds.
    """
    gamma = gamma_priors(model, [index])
    span = gamma.supports(bounds)[:, index, 0]
    if len(gamma.rows):
        shape, zero, rate = gamma.shapes(model.data.auxiliary)[0], gamma.zero[0], gamma.rate[0]
        low, high = gammainc(shape, rate * (span - zero))
        return lambda level: zero + gammaincinv(shape, low + (high - low) * level) / rate
    sigma, centre = model.parameters[index].sigma, model.nominal[index, 0]
    if sigma is None:
        return Density.of(span, np.zeros(1)).quantile
    low, high = np.arcsinh((span - centre) / sigma).clip(-FARTHEST, FARTHEST)
    edges = centre + sigma * np.sinh(np.linspace(low, high, POINTS))
    theta = model.nominal.repeat(len(edges) - 1, axis=1)
    theta[index] = (edges[1:] + edges[:-1]) / 2
    penalty = sum(
        constraint.terms(theta[constraint.columns], model.data.auxiliary[constraint.columns])[0]
        for constraint in model.likelihood.constraints
    )
    return Density.of(edges, np.log(np.diff(edges)) - penalty).quantile
