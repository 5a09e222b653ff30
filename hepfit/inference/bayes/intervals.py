"""Credible intervals."""

from typing import get_args

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import check_choice
from hepfit.inference.asymptotics import check_level
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.integration import Integrator
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.settings import Credible, Settings
from hepfit.model.model import Model
from hepfit.results.posteriors import CredibleInterval


def credible_interval(model: Model, cl: float, settings: Settings) -> CredibleInterval:
    """Return the interval that holds the posterior probability `cl`."""
    check_level(cl)
    credible = settings.credible
    check_choice("kind of credible interval", credible, get_args(Credible))
    integrator = Integrator.of(model, settings)

    def goal(marginal: Marginal) -> tuple[Floats, float]:
        ends = _pieces(marginal.posterior(integrator.prior), cl, credible).ravel()[[0, -1]]
        return ends, integrator.allowed_error(float(ends[1] - ends[0]))

    sketch = integrator.sketch(level=(1 + cl) / 2)
    estimate = integrator.estimate(sketch, goal)
    density = estimate.marginal.posterior(integrator.prior)
    (lower, upper), errors = estimate.values.tolist(), estimate.errors.tolist()
    return CredibleInterval(
        lower=lower,
        upper=upper,
        lower_error=errors[0],
        upper_error=errors[1],
        best_fit=density.mode,
        lower_at_bound=lower == integrator.prior.lower,
        upper_at_bound=upper == integrator.prior.upper,
        pieces=list(map(tuple, _pieces(density, cl, credible).tolist())),
        cl=float(cl),
        method="bayes",
        credible=credible,
        **integrator.record(estimate, integrator.blind_notes() + sketch.notes),
    )


def _pieces(density: Density, cl: float, credible: Credible) -> Floats:
    """Return the ends (n, 2) of a credible set. Only the highest density can come in pieces."""
    if credible == "central":
        return density.quantile(np.array([[1 - cl, 1 + cl]]) / 2)
    return density.highest(cl)
