"""The posterior of every parameter, as summaries and as chains."""

import numpy as np
from scipy.special import ndtr

from hepfit.arrays import Floats
from hepfit.errors import listed
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.integration import LEVEL, PRECISION, PREDICTIVE_STREAM, Integrator
from hepfit.inference.bayes.nuisance_priors import prior_quantile
from hepfit.inference.bayes.priors import Prior
from hepfit.inference.settings import Integration, PriorLike, Settings
from hepfit.inference.toys.blocks import generator
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.chains import Chains, Posterior, Predictive, Shape
from hepfit.results.hypotheses import BANDS
from hepfit.results.notes import Note
from hepfit.workspace.poisson import poisson_counts

# Longer chains are thinned to this many numbers in the result, which is 21 MB of JSON.
MOST_NUMBERS = 4_000_000
# These put about 45 draws beyond each 2σ quantile of a count.
PREDICTIVE_DRAWS = 2000
# The picture of the density has so many cells between these quantiles.
PICTURE_CELLS, PICTURE_RANGE = 200, (1e-4, 0.999)


def posterior(
    model: Model,
    *,
    prior: PriorLike = "flat",
    integration: Integration | None = None,
    precision: float = PRECISION,
    seed: int = 0,
    minimizer: MinimizerName = "newton",
) -> Posterior:
    """Summarise the posterior of the parameter of interest, and sample that of all parameters.

    The posterior of μ is p(μ) ∝ π(μ) ∫ L(μ, θ) π(θ) dθ. The priors of the nuisance parameters θ
    are their constraints, except that an MC-statistics factor has the gamma distribution with a
    mean of 1 and the constraint's variance. The chains are Hamiltonian Monte Carlo
    (arXiv:1206.1901), checked by the rank-normalised R-hat of arXiv:1903.08008.

    Parameters
    ----------
    model
        From `load`.
    prior
        On μ: "flat", "jeffreys" or "inverse-sqrt", with or without a range as in "flat:0,10";
        "log-flat:LO,HI"; or a continuous distribution of `scipy.stats`, frozen or as
        "gamma:2,scale=1.5".
    integration
        What the summaries come from: "quadrature" (the default up to two nuisance parameters) or
        "mcmc". The chains run either way.
    precision
        The chains run until twice the error of the 95% limit is below this share of it.
    seed
        The seed of the random numbers.
    minimizer
        As for `limit`.

    Returns
    -------
    Posterior
        The `mode`, `mean`, `median`, `quantiles` and `upper_limit` of μ, the `chains` with their
        `diagnostics`, and the `predictive` counts.

    Raises
    ------
    InputError
        If the prior or another option is wrong, or the model has over 3,000 nuisance parameters.
    ComputationError
        If the posterior is improper, or the chains do not converge.

    Examples
    --------
    With four events and no background, the signal follows the gamma distribution of shape 5.

    >>> result = hepfit.posterior(hepfit.counting(signal=[1], background=[0], observed=[4]))
    >>> round(result.mean, 2), round(result.upper_limit, 2)
    (5.0, 9.15)
    >>> result.chains["mu"].shape[0]
    64
    """
    settings = Settings(
        prior=prior, integration=integration, precision=precision, seed=seed, minimizer=minimizer
    )
    integrator = Integrator.of(model, settings)
    sketch, poi = integrator.sketch(), integrator.fitter.index
    estimate = integrator.sample([sketch.laplace], sketch.marginal, integrator.limit_goal(LEVEL))
    assert estimate.diagnostics
    marginal = sketch.marginal if sketch.quadrature else estimate.marginal
    density, notes = marginal.posterior(integrator.prior), integrator.blind_notes() + sketch.notes

    lower, upper = integrator.source.bounds[..., 0]
    floating = [poi, *(i for i in model.listing if lower[i] < upper[i] and i != poi)]
    numbers = len(floating) * estimate.diagnostics.chains * estimate.diagnostics.draws
    thetas = np.stack(estimate.thetas[:: 1 + numbers // MOST_NUMBERS], axis=-1)
    random = generator(integrator.seed, PREDICTIVE_STREAM)
    if held := _draw_unmeasured(integrator, thetas, random):
        floating = [index for index in floating if index not in held]
        names = listed([model.labels[index] for index in held])
        text = f"no fitted rate depends on {names}, whose flat prior has no end, so it is held"
        notes.append(Note(text, "missing"))
    return Posterior(
        mode=density.mode,
        mean=density.mean,
        median=float(density.quantile(0.5)),
        standard_deviation=density.deviation,
        quantiles=density.quantile(ndtr(BANDS)).tolist(),
        upper_limit=float(density.quantile(LEVEL)),
        ess=estimate.diagnostics.ess,
        integration="quadrature" if sketch.quadrature else "mcmc",
        shape=_shape(density, integrator.prior),
        chains=Chains.of([model.labels[index] for index in floating], thetas[floating]),
        predictive=_predictive(model, thetas.reshape(len(thetas), -1), random),
        **integrator.record(estimate, notes),
    )


def _draw_unmeasured(
    integrator: Integrator, thetas: Floats, random: np.random.Generator
) -> list[int]:
    """Fill in the parameters that move no fitted rate, from their priors.

    They still act on masked bins. Returns those whose prior has no draws, since it has no end.
    """
    model, bounds = integrator.fitter.model, integrator.source.bounds
    integrated = integrator.fitter.bounds[0] < integrator.fitter.bounds[1]
    held = []
    for index in np.flatnonzero((bounds[0] < bounds[1]) & ~integrated).tolist():
        if model.parameters[index].constraint or np.isfinite(bounds[:, index]).all():
            thetas[index] = prior_quantile(model, index, bounds)(random.random(thetas.shape[1:]))
        else:
            held.append(index)
    return held


def _shape(density: Density, prior: Prior) -> Shape:
    """Average the density over cells for a picture, so that a pole at 0 stays finite."""
    low, high = density.quantile(PICTURE_RANGE)
    if low - density.edges[0] < (high - low) / 4:  # a bound that is near belongs in the picture
        low = density.edges[0]
    edges = np.linspace(low, high, PICTURE_CELLS + 1)
    mu = (edges[1:] + edges[:-1]) / 2
    logs = prior.log_density(mu)
    return Shape(
        mu=mu.tolist(),
        posterior=(-np.diff(density.tail(edges)) / np.diff(edges)).tolist(),
        prior=np.exp(logs - logs.max()).tolist(),
    )


def _predictive(model: Model, thetas: Floats, random: np.random.Generator) -> list[Predictive]:
    """Draw the counts of a repeated experiment, in the masked bins too."""
    chosen = thetas[:, random.integers(thetas.shape[1], size=PREDICTIVE_DRAWS)]
    chunks = np.array_split(
        chosen, 1 + PREDICTIVE_DRAWS // model.unmasked.kernel.batch_size, axis=1
    )
    rates = np.hstack([model.unmasked.asimov(chunk).counts for chunk in chunks])
    rates = np.nan_to_num(rates).clip(0)  # nothing keeps the rate of a masked bin positive
    bands = np.quantile(poisson_counts(rates, random), ndtr(BANDS), axis=1, method="inverted_cdf")
    observed = [None if np.isnan(count) else count for count in model.known_counts.tolist()]
    channels, first = [], 0
    for channel in model.workspace.channels:
        own = slice(first, first + channel.bins)
        first = own.stop
        channels.append(
            Predictive(
                channel=channel.name,
                observed=observed[own],
                mean=rates[own].mean(axis=1).tolist(),
                quantiles=bands[:, own].tolist(),
            )
        )
    return channels
