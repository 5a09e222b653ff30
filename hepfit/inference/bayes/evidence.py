"""How much the data favour signal over background: the Bayes factor, and both evidences."""

import math

import numpy as np
from scipy.special import ndtr

from hepfit.arrays import Floats
from hepfit.errors import ComputationError, InputError, listed, require
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.integration import (
    LEVEL,
    NESTED_STREAM,
    PRECISION,
    Estimate,
    Integrator,
    Sketch,
)
from hepfit.inference.bayes.laplace import Laplace
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.bayes.nested import log_evidence
from hepfit.inference.bayes.priors import Prior
from hepfit.inference.bayes.propriety import endless, signal_factors
from hepfit.inference.bayes.survey import Survey
from hepfit.inference.settings import Integration, PriorLike, Settings
from hepfit.inference.toys.blocks import generator
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.evidence import Evidence
from hepfit.results.notes import Note

# Nested sampling runs by default up to the first number of parameters, and never above the second.
NESTED_BY_DEFAULT, MOST_NESTED = 6, 50
# The survey's tolerance on the integral of a prior.
PRIOR_TOLERANCE = 1e-6
# The precision is a share of this, or of half of ln B if that is more: 0.02 in ln B by default.
LEAST_SIZE = 4.0
# Cells for the chains below a prior that begins above 0, as shares of where it begins.
BELOW_PRIOR = np.append(0.0, np.geomspace(1e-9, 1, 2000))


def evidence(
    model: Model,
    *,
    prior: PriorLike = "flat",
    odds: float = 1.0,
    nested: bool | None = None,
    integration: Integration | None = None,
    precision: float = PRECISION,
    seed: int = 0,
    minimizer: MinimizerName = "newton",
) -> Evidence:
    """Compare the signal hypothesis, in which μ follows `prior`, with the background, μ = 0.

    The Bayes factor is B = ∫ m(μ) π(μ) dμ / m(0), where m is the likelihood with the nuisance
    parameters integrated out. That is the Savage-Dickey ratio of the prior's density at 0 to the
    posterior's (Dickey, Ann. Math. Stat. 42, 204).

    Parameters
    ----------
    model
        From `load`. Its POI must be a free signal strength.
    prior
        As for `posterior`, but it must be proper: "flat:0,10", not "flat".
    odds
        The prior odds of signal against background.
    nested
        Whether to find each hypothesis's evidence by nested sampling. By default, models with up
        to six parameters do.
    precision
        Chains run until the error of ln B is twice this, or this share of a quarter of ln B.
    integration, seed, minimizer
        As for `posterior`.

    Returns
    -------
    Evidence
        The `bayes_factor`, the `posterior_odds`, and any evidences `signal` and `background`.

    Raises
    ------
    InputError
        If the prior has no end, the POI is not a free signal strength, or nested sampling is
        asked for and cannot be done.
    ComputationError
        If a free factor leaves the Bayes factor undefined, or the chains do not converge.

    Examples
    --------
    >>> model = hepfit.counting(signal=[1], background=[2], observed=[6])
    >>> round(hepfit.evidence(model, prior="flat:0,10", nested=False).bayes_factor, 2)
    7.89
    """
    if not 0 < odds < math.inf:
        raise InputError(f"the prior odds must be positive and finite, not {odds}")
    settings = Settings(
        prior=prior, integration=integration, precision=precision, seed=seed, minimizer=minimizer
    )
    integrator = Integrator.of(model, settings)
    _check_hypotheses(integrator)
    sketch, notes = integrator.sketch(), integrator.blind_notes()
    laplace, signal_prior = sketch.laplace, _normalised(integrator.prior)
    if names := signal_factors(laplace):
        raise ComputationError(
            f"the flat prior of {listed(names)} has no end and acts only on the signal, so the "
            "Bayes factor is undefined; give it a range with --bounds, or hold it with --fix"
        )
    if nested is not False:
        obstacle = _nested_obstacle(laplace, MOST_NESTED if nested else NESTED_BY_DEFAULT)
        if obstacle and nested:
            raise InputError(obstacle)
        if obstacle:
            notes.append(Note(obstacle, "missing"))
        nested = obstacle is None
    if nested:
        require("dynesty", "bayes")
    estimate = signal = background = None
    try:
        laplace.fitter.check_possible(laplace.fits(np.zeros(1)).theta, laplace.data)
    except ComputationError as error:
        notes.append(Note(f"the Bayes factor is infinite: {error}", "missing"))
    else:
        estimate = _savage_dickey(integrator, sketch, signal_prior.log_total)
    if nested:
        signal = log_evidence(laplace, signal_prior, generator(integrator.seed, NESTED_STREAM, 0))
    if nested and estimate:
        background = log_evidence(laplace, None, generator(integrator.seed, NESTED_STREAM, 1))
    return Evidence.of(
        log_bayes_factor=float(estimate.values[0]) if estimate else None,
        log_bayes_factor_error=float(estimate.errors[0]) if estimate else None,
        prior_odds=float(odds),
        signal=signal,
        background=background,
        **integrator.record(estimate, notes),
    )


def _check_hypotheses(integrator: Integrator) -> None:
    fitter, prior = integrator.fitter, integrator.prior
    if not prior.proper:
        raise InputError(
            f"the {prior.name} prior has no end, so the signal's evidence would be 0 whatever the "
            "data; say which signals you expect, as with --prior flat:0,10 or --prior expon:0,2"
        )
    # A constraint would multiply the prior, which would then no longer be normalised.
    joint = fitter.model.likelihood.joint
    if joint and fitter.index in joint.used_columns:
        raise InputError(
            f"a Bayes factor needs a free signal strength, and {fitter.name} is in a constraint "
            "on a formula, such as a regularisation; build the model without that"
        )
    if fitter.model.parameters[fitter.index].constraint or fitter.lowest != 0:
        raise InputError(
            f"a Bayes factor needs a free signal strength that begins at 0, and {fitter.name} is "
            "constrained or bounded otherwise; give its range in the prior, as flat:0.5,2"
        )


def _nested_obstacle(laplace: Laplace, most: int) -> str | None:
    """Say why there is no nested sampling."""
    joint = laplace.fitter.model.likelihood.joint
    if joint and np.isin(joint.used_columns, laplace.nuisances).any():
        return (
            "a constraint on a formula is no normalised prior, which cancels in the Bayes factor "
            "but leaves each evidence undefined"
        )
    if names := laplace.labels(endless(laplace)):
        return (
            f"the flat prior of {listed(names)} has no end, which cancels in the Bayes "
            "factor but leaves each evidence undefined; --bounds gives it one"
        )
    count = len(laplace.nuisances) + 1
    if count <= most:
        return None
    remedy = "; --nested runs it" if count <= MOST_NESTED else ""
    return f"nested sampling of the evidences is slow with {count} parameters{remedy}"


def _normalised(prior: Prior) -> Density:
    """Return the prior as a density: the posterior of data that say nothing."""
    survey = Survey(np.zeros_like, prior, PRIOR_TOLERANCE)
    return survey.run(0.0, 0.0, max(prior.scale, prior.lower), LEVEL)[0].posterior(prior)


def _savage_dickey(integrator: Integrator, sketch: Sketch, log_prior_total: float) -> Estimate:
    """Return ln B = ln π(0) − ln p(0 | data), which is ln ∫ π m dμ − ln m(0).

    The second form holds for a prior that is 0 or infinite at 0 too. Chains would seldom reach 0
    where the signal is clear, so half of their time is spread evenly from there to the peak.
    """

    def goal(marginal: Marginal) -> tuple[Floats, float]:
        log_signal = marginal.posterior(integrator.prior).log_total - log_prior_total
        log_factor = log_signal - marginal(np.zeros(1))
        return log_factor, integrator.allowed_error(max(LEAST_SIZE, abs(log_factor[0]) / 2))

    density = sketch.marginal.posterior(integrator.prior)
    edges = np.unique(np.concatenate([density.edges[0] * BELOW_PRIOR, density.edges]))
    even = np.diff(edges) * ndtr((density.quantile(0.5) - edges[1:]) / density.half_width)
    shares = (even / even.sum() - np.diff(density.tail(edges))) / 2
    return integrator.estimate(sketch, goal, Density(edges, shares, 0.0))
