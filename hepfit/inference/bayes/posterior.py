"""The posterior of every parameter, as summaries and as chains."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from hepfit.arrays import Floats
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.integration import Integrator
from hepfit.inference.bayes.priors import PriorLike
from hepfit.inference.toys.blocks import generator
from hepfit.model.constraints import poisson_counts
from hepfit.model.model import Model
from hepfit.results.chains import Chains, Posterior, Predictive, Shape
from hepfit.results.hypotheses import BANDS

# Longer chains are thinned to this many numbers in the result.
MOST_NUMBERS = 4_000_000
PREDICTIVE_DRAWS = 2000


def posterior(model: Model, *, prior: PriorLike = "flat", **settings: Any) -> Posterior:
    """Summarise the posterior of the parameter of interest, and sample that of all parameters.

    Parameters
    ----------
    prior
        "flat", "jeffreys" or "inverse-sqrt", with or without a range as in "flat:0,10";
        "log-flat:LO,HI"; or a continuous distribution of `scipy.stats`, frozen or as
        "gamma:2,scale=1.5".

    Other Parameters
    ----------------
    integration : str
        "quadrature" (the default up to two nuisance parameters) or "mcmc".
    precision : float
        The chains run until the 95% limit is known to this share; 0.01 by default.
    seed : int
        The seed of the random numbers; 0 by default.
    minimizer : str
        As for `limit`.
    """
    integrator = Integrator.of(model, prior, **settings)
    sketch, fitter = integrator.sketch(model.data), integrator.fitter
    estimate = integrator.sample([sketch.laplace], sketch.marginal, integrator.limit_goal(0.95))
    assert estimate.diagnostics
    marginal = estimate.marginal if sketch.error is None else sketch.marginal
    density = marginal.posterior(integrator.prior)
    thetas = np.stack(estimate.thetas, axis=-1)
    floating = [i for i in model.listing if i == fitter.index or i in sketch.laplace.nuisances]
    floating.sort(key=lambda index: index != fitter.index)
    thinning = 1 + len(floating) * thetas[0].size // MOST_NUMBERS
    notes = fitter.fit_notes(sketch.laplace.best.theta) + sketch.notes + estimate.notes
    return Posterior(
        mode=density.mode,
        mean=density.mean,
        median=float(density.quantile(0.5)),
        standard_deviation=density.deviation,
        quantiles=density.quantile(ndtr(BANDS)).tolist(),
        upper_limit=float(density.quantile(0.95)),
        ess=estimate.diagnostics.ess,
        integration="mcmc" if sketch.error is None else "quadrature",
        shape=_shape(density, integrator),
        chains=Chains.of([model.labels[i] for i in floating], thetas[floating, :, ::thinning]),
        predictive=_predictive(model, thetas.reshape(len(thetas), -1), integrator.seed),
        **integrator.record(estimate),
        **fitter.record(notes),
    )


def _shape(density: Density, integrator: Integrator) -> Shape:
    """Average the density over cells for a picture, so that a pole at 0 stays finite."""
    low, high = density.quantile([1e-4, 0.999])
    if low - density.edges[0] < (high - low) / 4:
        low = density.edges[0]
    edges = np.linspace(low, high, 201)
    mu = (edges[1:] + edges[:-1]) / 2
    logs = integrator.prior.log_density(mu)
    return Shape(
        mu=mu.tolist(),
        posterior=(-np.diff(density.tail(edges)) / np.diff(edges)).tolist(),
        prior=np.exp(logs - logs.max()).tolist(),
    )


def _predictive(model: Model, thetas: Floats, seed: int) -> list[Predictive]:
    """Draw the counts of a repeated experiment, in the masked bins too."""
    random, size = generator(seed, 2), model.likelihood.kernel.batch_size
    chosen = thetas[:, random.integers(thetas.shape[1], size=PREDICTIVE_DRAWS)]
    chunks = np.array_split(chosen, 1 + PREDICTIVE_DRAWS // (4 * size), axis=1)
    rates = np.hstack([model.unmasked.asimov(chunk).counts for chunk in chunks])
    rates = np.nan_to_num(rates).clip(0)  # nothing keeps the rate of a masked bin positive
    bands = np.quantile(poisson_counts(rates, random), ndtr(BANDS), axis=1, method="inverted_cdf")
    hidden = model.masked | model.options.blind
    counts = [
        None if skip else n
        for n, skip in zip(model.data.counts[:, 0].tolist(), hidden, strict=True)
    ]
    channels, first = [], 0
    for channel in model.workspace.channels:
        own = slice(first, first := first + channel.bins)
        channels.append(
            Predictive(
                channel=channel.name,
                observed=counts[own],
                mean=rates[own].mean(axis=1).tolist(),
                quantiles=bands[:, own].tolist(),
            )
        )
    return channels
