"""Bayesian upper limits: the μ below which the posterior holds the probability CL."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from hepfit.errors import InputError, check_count
from hepfit.inference.asymptotics import check_level
from hepfit.inference.bayes.bands import Band, default_toys, expected_limits
from hepfit.inference.bayes.integration import Integrator
from hepfit.inference.bayes.priors import PriorLike
from hepfit.inference.expectation import AsimovKind, Experiment
from hepfit.model.model import Model
from hepfit.results.hypotheses import Curve
from hepfit.results.posteriors import BayesLimit

FEWEST_TOYS, MOST_TOYS = 50, 10**6


def limit(
    model: Model,
    cl: float,
    *,
    prior: PriorLike | Sequence[PriorLike] = "flat",
    asimov: AsimovKind | None = None,
    inject: float = 0.0,
    toys: int | None = None,
    bands: bool = True,
    workers: int | None = None,
    **settings: Any,
) -> BayesLimit:
    """Set the limits under each prior. The result is that of the first, and lists the others."""
    check_level(cl)
    if not (priors := prior if isinstance(prior, list | tuple) else [prior]):
        raise InputError("the list of priors is empty")
    if toys is not None:
        toys = check_count("the number of toys", toys, FEWEST_TOYS, MOST_TOYS)
    if model.options.blind and not bands:
        raise InputError("the model is blind, so without the bands there is no limit to set")
    integrators = [Integrator.of(model, item, **settings) for item in priors]
    experiment = Experiment(model, asimov, inject, integrators[0].fitter.minimizer.name)
    count = (toys or default_toys(integrators[0])) if bands else 0
    first, *others = (_limit(item, experiment, count, float(cl), workers) for item in integrators)
    notes = dict.fromkeys(note for item in (first, *others) for note in item.notes)
    return msgspec.structs.replace(first, other_priors=others, notes=list(notes))


def _limit(
    integrator: Integrator, experiment: Experiment, toys: int, cl: float, workers: int | None
) -> BayesLimit:
    estimate, observed, notes = None, None, []
    if not experiment.blind:
        sketch = integrator.sketch(experiment.model.data, cl)
        estimate = integrator.estimate(sketch, integrator.limit_goal(cl))
        density = estimate.marginal.posterior(integrator.prior)
        observed = Band(float(estimate.values[0]), float(estimate.errors[0]), density)
        notes = sketch.notes + estimate.notes
    expected: list[Band] = []
    failed = 0
    if toys:
        expected, failed = expected_limits(
            integrator, experiment.truth(experiment.inject), toys, cl, workers
        )
    notes += [f"the fits of {failed} of {toys} toys failed; the bands leave them out"] * bool(
        failed
    )
    return BayesLimit(
        observed=observed.limit if observed else None,
        observed_error=observed.error if observed else None,
        expected=[float(band.limit) for band in expected],
        expected_error=[float(band.error) for band in expected],
        cl=cl,
        curve=_curve(observed, expected, cl),
        method="bayes",
        asimov=experiment.kind,
        inject=experiment.inject,
        toys=toys,
        failed_toys=failed,
        other_priors=[],
        **integrator.record(estimate),
        **integrator.fitter.record(notes),
    )


def _curve(observed: Band | None, expected: list[Band], cl: float) -> Curve:
    """Return the posterior probability above each μ."""
    bands = [*expected, observed] if observed else expected
    low = min(float(band.density.edges[0]) for band in bands)
    limits = [band.limit for band in bands]
    spans = [np.linspace(low, low + 1.25 * (end - low), 41) for end in (min(limits), max(limits))]
    mu = np.unique(np.concatenate([*spans, limits]))

    def tail(band: Band) -> list[float]:
        # The toy's own limit is close to the band's; the curve is stretched to meet it.
        stretch = (band.density.quantile(cl) - low) / (band.limit - low)
        return list(map(float, band.density.tail(low + stretch * (mu - low))))

    return Curve(
        mu=mu.tolist(),
        observed=tail(observed) if observed else None,
        expected=list(map(tail, expected)),
    )
