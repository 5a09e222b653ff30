"""Bayesian upper limits: the μ below which the posterior holds the probability CL."""

import hashlib
from dataclasses import replace

import msgspec
import numpy as np

from hepfit.errors import InputError, check_count
from hepfit.inference.asymptotics import check_level
from hepfit.inference.bayes.bands import Band, default_toys, expected_limits
from hepfit.inference.bayes.integration import Integrator
from hepfit.inference.expectation import Experiment
from hepfit.inference.records import origin
from hepfit.inference.settings import PriorLike, Settings
from hepfit.inference.toys.engine import Engine
from hepfit.model.model import Model
from hepfit.results.hypotheses import Curve
from hepfit.results.notes import Note
from hepfit.results.posteriors import BayesLimit
from hepfit.store import as_json

# With fewer toys, not even one would lie beyond each 2σ band.
FEWEST_TOYS, MOST_TOYS = 50, 10**6
# The curve has so many points up to this much past the lowest limit, and as many past the highest.
CURVE_POINTS, CURVE_MARGIN = 41, 1.25


def limit(model: Model, cl: float, settings: Settings) -> BayesLimit:
    """Set the limits under each prior. The result is that of the first, and lists the others."""
    check_level(cl)
    priors = settings.prior if isinstance(settings.prior, list | tuple) else [settings.prior]
    if not priors:
        raise InputError("the list of priors is empty")
    toys = settings.toys
    if toys is not None:
        toys = check_count("the number of toys", toys, FEWEST_TOYS, MOST_TOYS)
    if model.options.blind and not settings.bands:
        raise InputError("the model is blind, so without the bands there is no limit to set")
    integrators = [Integrator.of(model, replace(settings, prior=prior)) for prior in priors]
    inject = settings.inject or 0.0
    experiment = Experiment(
        integrators[0].fitter.model, settings.asimov, inject, settings.minimizer
    )
    # The priors change the constraints, so the fitter's model is not the one that was given.
    source = msgspec.structs.replace(origin(model), layout=None)
    identity = {"calculation": "bayes", "model": source, "asimov": experiment.kind}
    with Engine(integrators[0].fitter, replace(settings, precision=None), identity) as engine:
        toys = (toys or default_toys(engine)) if settings.bands else 0
        names = [_name(prior, cl, settings) for prior in priors]
        first, *others = [
            _limit(integrator, experiment, toys, float(cl), engine, name)
            for integrator, name in zip(integrators, names, strict=True)
        ]
    notes = dict.fromkeys(note for result in (first, *others) for note in result.notes)
    return msgspec.structs.replace(first, other_priors=others, notes=list(notes))


def _name(prior: PriorLike, cl: float, settings: Settings) -> str:
    """Name the toys of one prior in a store, by all else that their rough limits depend on."""
    options = [prior, cl, settings.inject or 0.0, settings.integration, settings.precision]
    return hashlib.sha256(msgspec.json.encode(as_json(options))).hexdigest()


def _limit(
    integrator: Integrator, experiment: Experiment, toys: int, cl: float, engine: Engine, name: str
) -> BayesLimit:
    estimate, observed, notes = None, None, []
    if not experiment.blind:
        sketch = integrator.sketch(level=cl)
        estimate = integrator.estimate(sketch, integrator.limit_goal(cl))
        density = estimate.marginal.posterior(integrator.prior)
        observed = Band(float(estimate.values[0]), float(estimate.errors[0]), density, estimate.cut)
        notes += sketch.notes
    expected: list[Band] = []
    failed = 0
    if toys:
        truth = experiment.truth(experiment.inject)
        expected, failed = expected_limits(integrator, truth, toys, cl, engine, name)
    if failed:
        text = f"the fits of {failed} of {toys} toys failed; the bands leave them out"
        notes.append(Note(text, "convergence"))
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
        **integrator.record(estimate, notes, [name for band in expected for name in band.cut]),
    )


def _curve(observed: Band | None, expected: list[Band], cl: float) -> Curve:
    """Return the posterior probability above each μ."""
    bands = [*expected, observed] if observed else expected
    start = min(float(band.density.edges[0]) for band in bands)
    limits = [band.limit for band in bands]
    ends = start + CURVE_MARGIN * (np.array([min(limits), max(limits)]) - start)
    mu = np.unique(np.append(np.linspace(start, ends, CURVE_POINTS), limits))

    def tail(band: Band) -> list[float]:
        # The toy's own limit is close to the band's; the curve is stretched to meet it.
        stretch = (band.density.quantile(cl) - start) / (band.limit - start)
        return list(map(float, band.density.tail(start + stretch * (mu - start))))

    return Curve(
        mu=mu.tolist(),
        observed=tail(observed) if observed else None,
        expected=list(map(tail, expected)),
    )
