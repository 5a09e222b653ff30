"""Which of a POI's bounds mean something.

Most files give a signal strength an upper bound only because their format asks for one. Such a
*leftover* would cut a limit or an interval short, so inferences lift it.
"""

import math

from hepfit.model.model import Model
from hepfit.workspace.parameters import UNIFORM_KINDS

# A strength under a square root is often kept off 0, by no more than this.
NEAR_ZERO = 0.1


def bounded_by_user(model: Model, index: int) -> bool:
    if model.options.map and model.labels[index] in model.measurement.config.pois:
        return True
    return any(index in model.select(pattern) for pattern in model.options.bounds)


def keeps_bounds(model: Model, index: int) -> bool:
    """Whether a POI's upper bound means something. That of a free strength is a leftover."""
    parameter = model.parameters[index]
    if parameter.constraint or parameter.kind in UNIFORM_KINDS or bounded_by_user(model, index):
        return True
    # A strength with interference, or a coupling modifier, runs from 0 through its start at 1.
    # The range of a mass, a fraction or a phase is where its formula holds.
    lower, upper = parameter.bounds
    is_strength = lower <= NEAR_ZERO and model.declared[index].init == 1 < upper
    turn = model.likelihood.turns.get(index)
    return turn is not None and (turn.periodic or not is_strength)


def poi_range(model: Model, index: int, *, signed: bool = False) -> tuple[float, float]:
    """Return a POI's bounds, without a leftover upper one.

    If `signed`, a plain factor may be negative unless a lower bound was written for it.
    """
    parameter = model.parameters[index]
    lower, upper = parameter.bounds
    if keeps_bounds(model, index):
        return lower, upper
    settings = model.measurement.config.parameters
    written = any(item.name == parameter.name and item.bounds for item in settings)
    if signed and not written and index not in model.likelihood.turns:
        return -math.inf, math.inf
    return lower, math.inf
