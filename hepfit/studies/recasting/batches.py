"""The fits of many experiments in one batch. They share a likelihood, but not their bounds."""

import math
from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.asymptotics import Criterion
from hepfit.inference.crossings import Crossing, solve
from hepfit.inference.expectation import Experiment
from hepfit.inference.limits import checked_limits, limit_crossings
from hepfit.inference.profile import Knot, Profile, knots
from hepfit.minimize import REPORTED, TIGHT, Policy

Limits = list[Crossing] | ComputationError


def observe(experiments: Sequence[Experiment]) -> None:
    """Give each experiment the profile of its data, with the free fit and that at μ = 0.

    The first one's fit at μ = 0 is where those of the others start.
    """
    first = experiments[0]
    nulls = fits_to_data(experiments, first.fitter.conditional(first.model.data, 0.0).theta, 0.0)
    bests = fits_to_data(experiments, np.column_stack([knot.theta for knot in nulls]))
    for experiment, at_zero, best in zip(experiments, nulls, bests, strict=True):
        experiment.observed = profile = Profile(experiment.fitter, first.model.data, best)
        if best.mu:
            profile.add(at_zero)
        profile.anchors[0.0] = profile.knots[0.0].theta[:, None]


def fits_to_data(
    experiments: Sequence[Experiment], start: Floats, mu: float = math.nan
) -> list[Knot]:
    """Fit each experiment's data from `start`, with μ held unless it is NaN."""
    bounds = np.concatenate([item.fitter.bounds for item in experiments], axis=-1)
    fitter, model = experiments[0].fitter, experiments[0].model
    fits = fitter.within(bounds).fits(model.data, start.clip(*bounds), mu)
    minima = fitter.minimizer.search(fitter.nearest(fits, TIGHT), REPORTED, cold=model.start)
    return knots(fitter, fitter.checked(minima))


def solved_together(
    experiments: Sequence[Experiment], criterion: Criterion, cl: float, policy: Policy = REPORTED
) -> list[Limits]:
    """Return what `solved_limits` gives for each experiment, or the error that it raises."""
    searches: list[Limits] = []
    for experiment in experiments:
        try:
            searches.append(limit_crossings(experiment, criterion, cl))
        except ComputationError as error:
            searches.append(error)
    crossings = [item for own in searches if isinstance(own, list) for item in own]
    for crossing in crossings:  # MIGRAD takes one fit at a time
        crossing.reported = False
    solve(crossings, policy)
    for index, own in enumerate(searches):
        if isinstance(own, ComputationError) or not any(item.error for item in own):
            continue
        if len(experiments) > 1:
            # Whether a search has gone too far is judged by the scale of its whole batch.
            searches[index] = solved_together([experiments[index]], criterion, cl, policy)[0]
            continue
        try:
            checked_limits(own)
        except ComputationError as error:
            searches[index] = error
    return searches
