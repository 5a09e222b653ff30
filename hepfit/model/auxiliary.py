"""What a model's auxiliary measurements say of each parameter."""

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.model.model import Model


def constrained(model: Model) -> Bools:
    return np.array([bool(parameter.constraint) for parameter in model.parameters], dtype=bool)


def measured(model: Model) -> Bools:
    """Return the parameters that have a constraint, or are in a formula that was measured."""
    result = constrained(model)
    if joint := model.likelihood.joint:
        result[joint.measured_columns] = True
    return result


def prior_widths(model: Model) -> Floats:
    """Return each constraint's standard deviation, and 0 for a free or fixed parameter."""
    return np.array([0.0 if item.fixed else item.sigma or 0.0 for item in model.parameters])


def centres(model: Model) -> Floats:
    """Return the values that the auxiliary data measure. A fit may start elsewhere."""
    values = model.nominal.copy()
    for constraint in model.likelihood.constraints:
        own = constraint.columns
        here, further = (constraint.expected(values[own] + step) for step in (0.0, 1.0))
        values[own] += (model.data.auxiliary[own] - here) / (further - here)
    return values[:, 0]
