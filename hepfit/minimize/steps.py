"""Newton steps. Each rule returns d, for a move to θ − d."""

from collections.abc import Callable

import numpy as np

from hepfit.arrays import Floats
from hepfit.model.arrow import Arrow
from hepfit.model.jacobian import LEAST_CURVATURE, RIDGE, Jacobian
from hepfit.model.likelihood import Point

# (point, weight of each bin, stiffness of each parameter's bound, gradient) -> d
StepRule = Callable[[Point, Floats, Floats, Floats], Floats]

FLOOR = LEAST_CURVATURE


def bound_stiffness(point: Point, gradient: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the curvature that stands for the bound which the gradient pushes towards.

    It is ∞ on the bound. Elsewhere |g|/distance (Coleman and Li's scaling) stops a local
    parameter's step at the bound. A shared one gets only a hundredth of that, which converges
    faster; the caller cuts the step short at the first bound that one of them meets.
    """
    room = np.where(gradient > 0, point.theta - lower, upper - point.theta)
    needed = abs(gradient) / room
    needed[: point.likelihood.kernel.shared] *= 0.01
    return np.where(room > 0, np.maximum(needed - point.penalty_bend, FLOOR), np.inf)


def metric(point: Point) -> Floats:
    """Return the cost of moves in units of each constraint, and of a free factor's own size."""
    cost: Floats = point.penalty_bend + (point.penalty_bend == 0) / (point.theta**2 + FLOOR)
    return cost


def gauss_newton(point: Point, weight: Floats, stiffness: Floats, vector: Floats) -> Floats:
    """Use the bins' first derivatives, and the exact second ones on the diagonal only."""
    curvature = point.penalty_bend
    if point.likelihood.kernel.is_curved:
        # The tracked n/ν is that of the valley's floor, which the point itself may lie beside.
        own = point.rates.curvature(1 - weight * point.positive_rates)
        curvature = np.maximum(curvature + own, curvature / 4)
    return solve_normal(point.rates.jacobian, weight, curvature + stiffness, vector)


def solve_normal(jacobian: Jacobian, weight: Floats, curvature: Floats, vector: Floats) -> Floats:
    """To go with its last user."""
    return jacobian.solve_normal(weight, curvature, vector)


def newton(point: Point, weight: Floats, stiffness: Floats, vector: Floats) -> Floats:
    """Use the exact Hessian, damped until it is positive definite. This goes row by row."""
    step = np.full_like(vector, np.nan)
    for row in range(step.shape[1]):
        hessian, scale = equilibrated(
            point.take([row]).hessian(weight[:, [row]]), stiffness[:, row]
        )
        if definite := damped(hessian, point.penalty_bend[:, row] * scale**2):
            step[:, row] = scale * definite.solve((vector[:, row] * scale)[:, None])[:, 0]
    return step


def damped(hessian: Arrow, softness: Floats) -> Arrow | None:
    """Add to an equilibrated Hessian's diagonal until it is positive definite, if it can be.

    `softness` is the constraints' share of the diagonal. Damping in proportion to it leaves the
    directions that the data pin alone.
    """
    softness = np.minimum(softness, 1.0)
    softness[softness == 0] = softness.min(where=softness > 0, initial=1.0)
    candidate = hessian
    for strength in 4.0 ** np.arange(-3, 25):
        if candidate.positive_definite:
            return candidate
        candidate = hessian.scaled(np.ones_like(softness))
        candidate.add_to_diagonal(strength * softness)
    return None


def equilibrated(hessian: Arrow, stiffness: Floats, ridge: float = RIDGE) -> tuple[Arrow, Floats]:
    """Add `stiffness` to the diagonal, and rescale that to ±1. Return the scale too.

    A parameter of infinite stiffness gets the scale 0, and a 1 alone in its row and column.
    """
    held = np.isinf(stiffness)
    scale = (abs(hessian.diagonal()) + stiffness + FLOOR) ** -0.5
    scaled = hessian.scaled(scale)
    scaled.add_to_diagonal(np.where(held, 0.0, stiffness + FLOOR) * scale**2 + held + ridge)
    return scaled, scale
