"""Each fitted parameter against its constraint."""

from typing import Any

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import check_loaded
from hepfit.inference.best_fit import BestFit
from hepfit.inference.uncertainties import uncertainties
from hepfit.model.auxiliary import centres, prior_widths
from hepfit.model.model import Model
from hepfit.names import MinimizerName
from hepfit.results.base import optional
from hepfit.results.parameters import Pull, Pulls


def pulls(model: Model, *, minimizer: MinimizerName = "newton") -> Pulls:
    """Compare each floating parameter with its constraint.

    The pull is (θ̂ − θ₀)/σ₀ and the constraint σ/σ₀, for a constraint θ₀ ± σ₀ and a fit θ̂ ± σ.
    σ is the Hessian's, or the mean side of the profile's interval where that differs.

    Parameters
    ----------
    model
        What `load` returns.
    minimizer
        As for `fit`.

    Returns
    -------
    Pulls
        Index it with a name, for that parameter's `value`, `uncertainty`, `pull` and `constraint`.

    Raises
    ------
    ComputationError
        If the fit fails.

    Examples
    --------
    >>> result = hepfit.pulls(hepfit.load("workspaces/search.json"))
    >>> round(result["wjets_scale"].pull, 2), round(result["wjets_scale"].constraint, 2)
    (-0.13, 0.69)
    """
    check_loaded(model, Model)
    best = BestFit.of(model, minimizer)
    fields = fitted(best, uncertainties(best))
    parameters = [
        Pull(
            **fields[index],
            at_bound=bool(best.curvature.at_bound[index]),
            per_bin=model.parameters[index].channel is not None,
        )
        for index in model.listing
        if not best.curvature.fixed[index]
    ]
    return Pulls(parameters=parameters, **best.record())


def fitted(best: BestFit, sigma: Floats) -> list[dict[str, Any]]:
    """Return the fields of `Fitted` for each parameter."""
    keys = ("value", "uncertainty", "pull", "constraint")
    widths = prior_widths(best.model)
    widths[widths == 0] = np.nan
    shifts = best.theta - centres(best.model)
    rows = np.transpose([best.theta, sigma, shifts / widths, sigma / widths]).tolist()
    return [
        {"name": name, **dict(zip(keys, map(optional, row), strict=True))}
        for name, row in zip(best.model.labels, rows, strict=True)
    ]
