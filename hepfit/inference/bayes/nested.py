"""The evidence, by nested sampling with dynesty."""

import math
import warnings

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.laplace import Laplace
from hepfit.model.constraints import poisson_constant, poisson_deviance
from hepfit.model.model import Model
from hepfit.model.rates import Rates
from hepfit.results.evidence import LogEvidence

LIVE_POINTS = 500
MOST_CALLS = 2_000_000


def unbounded(laplace: Laplace) -> list[str]:
    """Name the nuisance parameters whose flat prior has no end, and so no normalisation."""
    model, endless = laplace.fitter.model, np.isinf(laplace.bounds[..., 0]).any(axis=0)
    free = [index for index in laplace.nuisances[endless] if not model.parameters[index].constraint]
    return [model.labels[index] for index in free]


def constraint_density(model: Model, index: int, span: Floats) -> Density:
    """Return a parameter's prior: its constraint, if it has one, cut at its bounds."""
    if (sigma := model.parameters[index].sigma) is None:
        return Density.of(span, np.zeros(1))
    centre = model.nominal[index, 0]
    low, high = np.arcsinh((span - centre) / sigma).clip(-5, 5)
    edges = centre + sigma * np.sinh(np.linspace(low, high, 4001))
    theta = model.nominal.repeat(len(edges) - 1, axis=1)
    theta[index] = (edges[1:] + edges[:-1]) / 2
    return Density.of(
        edges, np.log(np.diff(edges)) - model.likelihood.at(theta, model.data).penalty
    )


def log_evidence(
    laplace: Laplace, signal: Density | None, generator: np.random.Generator
) -> LogEvidence:
    """Return ln P(counts), with μ distributed as `signal`, or at 0 if that is None."""
    import dynesty

    fitter, model = laplace.fitter, laplace.fitter.model
    nuisances: list[int] = laplace.nuisances.tolist()
    priors = {i: constraint_density(model, i, fitter.bounds[:, i, 0]) for i in nuisances}
    priors |= {fitter.index: signal} if signal else {}
    rows, counts = list(priors), model.data.counts
    base, constant = fitter.with_mu(laplace.best.theta, 0.0), poisson_constant(counts[:, 0])

    def log_likelihood(cube: Floats) -> Floats:
        theta = base.repeat(cube.shape[1], axis=1)
        for row, levels in zip(rows, cube, strict=True):
            theta[row] = priors[row].quantile(levels)
        rates = Rates(model.likelihood.kernel, theta).total
        return -poisson_deviance(np.broadcast_to(counts, rates.shape), rates) - constant

    # With no parameter, or none that moves a rate, there is nothing to integrate.
    trial = log_likelihood(generator.random((len(rows), 100)))
    if np.isclose(trial, trial[0], rtol=0, atol=1e-9).all():
        return LogEvidence(value=float(trial[0]), error=0.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # dynesty's advice on its own settings
        sampler = dynesty.NestedSampler(
            lambda cube: float(log_likelihood(cube[:, None])[0]),
            lambda cube: cube,
            len(rows),
            nlive=LIVE_POINTS,
            bootstrap=0,
            rstate=generator,
        )
        sampler.run_nested(dlogz=0.1, maxcall=MOST_CALLS, print_progress=False)
    found = sampler.results
    if found.ncall.sum() >= MOST_CALLS or not math.isfinite(found.logzerr[-1]):
        raise ComputationError(
            "nested sampling did not finish; narrow the priors, or keep to the Bayes factor "
            "with --no-nested"
        )
    return LogEvidence(value=float(found.logz[-1]), error=float(found.logzerr[-1]))
