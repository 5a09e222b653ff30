"""Levenberg-Marquardt damping, for a fit that creeps along a curved valley.

Where the data hardly determine a direction, Newton's step along it is far too long, and cutting the
whole step short stalls all the other directions too. Damping shortens only that one.
"""

import numpy as np

from hepfit.arrays import Floats, column_dot
from hepfit.minimize.state import Plan, State
from hepfit.model.likelihood import Point

# An ordinary fit has ended within this many trials, and is never damped.
SLOW = 12
# After a step that was cut below SHORT, λ rises by at least RAISE; after one longer than FULL, it
# falls by EASE. These factors are Marquardt's rule with Transtrum's "delayed gratification".
SHORT, RAISE = 0.5, 2.0
FULL, EASE = 0.9, 3.0
# A λ up to this is taken not to hide any distance from the minimum.
SLIGHT = 1e-2


def adapt(state: State, point: Point, weight: Floats) -> tuple[Floats, Floats]:
    """Return each row's next λ, and the curvature that it adds to each parameter.

    A constrained parameter's move counts in units of its constraint. A free factor's counts in
    units of itself, or of its own uncertainty if that is larger, so that it can leave 0.
    """
    information = point.jacobian.information_diagonal(point.row_weights(weight))
    of_free_factor = information / (1 + information * point.theta**2)
    metric = np.where(point.penalty_curvature > 0, point.penalty_curvature, of_free_factor)
    # This λ would have made the last step as short as the line search did.
    needed = state.decrement / (column_dot(metric * state.step, state.step) * state.length)
    was_cut = (state.length < SHORT) & (state.value < np.inf) & np.isfinite(needed)
    eased = np.where(state.length > FULL, state.damping / EASE, state.damping)
    strength = np.where(was_cut & (state.trials > SLOW), np.maximum(RAISE * eased, needed), eased)
    return strength, strength * metric


def undamped_decrement(plan: Plan) -> Floats:
    """Estimate what remains to be gained, of which a damped step promises only a part."""
    remaining: Floats = abs(plan.decrement) * np.maximum(plan.damping / SLIGHT, 1.0)
    return remaining
