"""Which parameters take part in a fit: those that are neither held nor idle."""

import numpy as np

from hepfit.arrays import Bools
from hepfit.inference.fitter import Fitter
from hepfit.model.likelihood import Data

# A parameter is idle if no rate has a slope along it at about these distances from its pre-fit
# value: on both sides, for one-sided variations, and both inside and outside ±1σ.
PROBES = np.array([-2.6, -0.4, 0.4, 2.6])


def active_parameters(fitter: Fitter) -> Bools:
    """Return the parameters that float and move the rate of a fitted bin. A POI need only float."""
    acting = _acting(fitter)
    if fitter.model.poi:
        acting[fitter.index] = True
    if joint := fitter.model.likelihood.joint:
        acting[joint.used_columns] = True
    if choices := fitter.model.likelihood.choices:  # the probes do not meet every alternative
        for index in choices.indices:
            acting |= index.acting.any(axis=1)
    return np.asarray(acting & (fitter.bounds[0] < fitter.bounds[1])[:, 0])


def _acting(fitter: Fitter) -> Bools:
    """Return the parameters on which the rate of some fitted bin depends."""
    model = fitter.model
    # Uneven steps and counts, so that no two effects cancel.
    steps = np.outer(1 + np.sin(np.arange(len(model.parameters))) / 5, PROBES)
    theta = (model.nominal + steps).clip(*fitter.bounds)
    counts = np.outer(2 + np.sin(np.arange(len(model.masked))), np.ones(len(PROBES)))
    auxiliary = model.data.auxiliary.repeat(len(PROBES), axis=1)
    with np.errstate(all="ignore"):
        empty, filled = (
            model.likelihood.at(theta, Data(item, auxiliary)).gradient
            for item in (np.zeros(counts.shape), counts)
        )
    # The counts reach the gradient only through the slopes of the rates.
    return np.asarray((empty != filled).any(axis=1))
