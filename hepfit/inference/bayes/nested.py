"""The evidence, by nested sampling with dynesty (Speagle, arXiv:1904.02180)."""

import math
import warnings

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.nuisance_priors import prior_quantile
from hepfit.results.evidence import LogEvidence
from hepfit.workspace.poisson import poisson_constant, poisson_deviance

# These give ln Z an error of about 0.05. A run ends when its live points can add at most REMAINDER.
LIVE_POINTS, REMAINDER = 500, 0.1
# Some minutes' worth.
MOST_CALLS = 2_000_000
# The likelihood is constant if it varies by less than this over so many draws of the prior.
CONSTANT, TRIALS = 1e-9, 100


def log_evidence(
    laplace: Laplace, signal: Density | None, generator: np.random.Generator
) -> LogEvidence:
    """Return ln P(counts), with μ distributed as `signal`, or at 0 if that is None."""
    import dynesty

    fitter, model = laplace.fitter, laplace.fitter.model
    nuisances: list[int] = laplace.nuisances.tolist()
    quantiles = {index: prior_quantile(model, index, fitter.bounds) for index in nuisances}
    if signal:
        quantiles[fitter.index] = signal.quantile
    counts, held = model.data.counts, fitter.with_mu(laplace.best.theta, 0.0)
    constant = poisson_constant(counts[:, 0])

    def log_likelihood(cube: Floats) -> Floats:
        theta = held.repeat(cube.shape[1], axis=1)
        for (index, quantile), levels in zip(quantiles.items(), cube, strict=True):
            theta[index] = quantile(levels)
        rates = model.likelihood.rates(theta).total
        return -poisson_deviance(np.broadcast_to(counts, rates.shape), rates) - constant

    # With no parameter, or none that moves a rate, there is nothing to integrate.
    trial = log_likelihood(generator.random((len(quantiles), TRIALS)))
    if np.isclose(trial, trial[0], rtol=0, atol=CONSTANT).all():
        return LogEvidence(value=float(trial[0]), error=0.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # dynesty's advice on its own settings
        sampler = dynesty.NestedSampler(
            lambda cube: float(log_likelihood(cube[:, None])[0]),
            lambda cube: cube,
            len(quantiles),
            nlive=LIVE_POINTS,
            bootstrap=0,
            rstate=generator,
        )
        sampler.run_nested(dlogz=REMAINDER, maxcall=MOST_CALLS, print_progress=False)
    found = sampler.results
    if found.ncall.sum() >= MOST_CALLS or not math.isfinite(found.logzerr[-1]):
        raise ComputationError(
            "nested sampling did not finish; narrow the priors, or keep to the Bayes factor "
            "with --no-nested"
        )
    return LogEvidence(value=float(found.logz[-1]), error=float(found.logzerr[-1]))
