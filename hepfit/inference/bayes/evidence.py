"""How much the data favour signal over background: the Bayes factor, and both evidences."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, listed, require
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.integration import Estimate, Integrator, Sketch
from hepfit.inference.bayes.marginal import Marginal, Survey
from hepfit.inference.bayes.nested import log_evidence, unbounded
from hepfit.inference.bayes.priors import Prior, PriorLike
from hepfit.inference.toys.blocks import generator
from hepfit.model.model import Model
from hepfit.results.evidence import Evidence

# Nested sampling runs by default up to the first number of parameters, and never above the second.
NESTED_BY_DEFAULT, MOST_NESTED = 6, 50


def evidence(
    model: Model,
    *,
    prior: PriorLike = "flat",
    odds: float = 1.0,
    nested: bool | None = None,
    **settings: Any,
) -> Evidence:
    """Compare the signal hypothesis, in which μ follows `prior`, with the background, μ = 0.

    The options that are not listed here are those of `posterior`.

    Parameters
    ----------
    prior
        As for `posterior`, but it must be proper: "flat:0,10", not "flat".
    odds
        The prior odds of signal against background.
    nested
        Whether to find each hypothesis's evidence by nested sampling. By default small models do.
    """
    if not 0 < odds < math.inf:
        raise InputError(f"the prior odds must be positive and finite, not {odds}")
    integrator = Integrator.of(model, prior, **settings)
    _check_hypotheses(integrator)
    fitter, signal = integrator.fitter, _normalised(integrator.prior)
    sketch = integrator.sketch(model.data)
    laplace, notes = sketch.laplace, fitter.fit_notes(sketch.laplace.best.theta)
    if obstacle := _obstacle(sketch, MOST_NESTED if nested else NESTED_BY_DEFAULT):
        if nested:
            raise InputError(obstacle)
        notes += [obstacle] * (nested is None)
    elif nested := nested is not False:
        require("dynesty", "bayes")
    estimate = None
    try:
        fitter.check_possible(laplace.peaks(np.zeros(1))[0].theta, model.data)
    except ComputationError as error:
        notes.append(f"the Bayes factor is infinite: {error}")
    else:
        estimate = _savage_dickey(integrator, sketch, signal.log_total)
        notes += estimate.notes
    randoms = [generator(integrator.seed, 3, number) for number in range(2)]
    return Evidence.of(
        log_bayes_factor=float(estimate.values[0]) if estimate else None,
        log_bayes_factor_error=float(estimate.errors[0]) if estimate else None,
        prior_odds=float(odds),
        signal=log_evidence(laplace, signal, randoms[0]) if nested else None,
        background=log_evidence(laplace, None, randoms[1]) if nested and estimate else None,
        **integrator.record(estimate),
        **fitter.record(notes),
    )


def _check_hypotheses(integrator: Integrator) -> None:
    fitter, prior = integrator.fitter, integrator.prior
    if not prior.proper:
        raise InputError(
            f"the {prior.name} prior has no end, so the signal's evidence would be 0 whatever the "
            "data; say which signals you expect, as with --prior flat:0,10 or --prior expon:0,2"
        )
    if fitter.model.parameters[fitter.index].constraint or fitter.lowest:
        raise InputError(
            f"a Bayes factor needs a free signal strength that begins at 0, and {fitter.name} is "
            "constrained or bounded otherwise; give its range in the prior, as flat:0.5,2"
        )


def _obstacle(sketch: Sketch, most: int) -> str | None:
    """Say why there is no nested sampling."""
    if names := unbounded(sketch.laplace):
        return (
            f"the flat prior of {listed(names)} has no end, which cancels in the Bayes "
            "factor but leaves each evidence undefined; --bounds gives it one"
        )
    if (count := len(sketch.laplace.nuisances) + 1) > most:
        remedy = "; --nested runs it" * (count <= MOST_NESTED)
        return f"nested sampling of the evidences is slow with {count} parameters{remedy}"
    return None


def _normalised(prior: Prior) -> Density:
    """Return the prior as a density: the posterior of data that say nothing."""
    middle = prior.landmarks[len(prior.landmarks) // 2] if prior.landmarks else prior.upper
    scale = max(middle, prior.lower, *prior.landmarks[-3:-2])
    return Survey(np.zeros_like, prior, 1e-6).run(0.0, 0.0, scale, 0.95)[0].posterior(prior)


def _savage_dickey(integrator: Integrator, sketch: Sketch, log_prior_total: float) -> Estimate:
    """Return ln B = ln π(0) − ln p(0 | data), which is ln ∫ π m dμ − ln m(0).

    The second form holds for a prior that is 0 or infinite at 0 too. Chains would seldom reach 0
    where the signal is clear, so half of their time is spread evenly from there to the peak.
    """

    def goal(marginal: Marginal) -> tuple[Floats, float]:
        total = marginal.posterior(integrator.prior).log_total - log_prior_total
        value = total - marginal(np.zeros(1))
        return value, integrator.allowed(max(4.0, abs(value[0]) / 2))

    density = sketch.marginal.posterior(integrator.prior)
    low, median, high = density.quantile([0.16, 0.5, 0.84])
    below = density.edges[0] * np.append(0.0, np.geomspace(1e-9, 1, 2000))
    edges = np.unique(np.concatenate([below, density.edges]))
    even = np.diff(edges) * ndtr((median - edges[1:]) / (high - low) * 2)
    shares = even / even.sum() - np.diff(density.tail(edges))
    return integrator.estimate(sketch, goal, Density(edges, shares / 2, 0.0))
